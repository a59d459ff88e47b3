package cli

import (
	"errors"
	"slices"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/load"
	"github.com/poolwright/poolwright/internal/planner"
)

// report shows each of the errors in err once. One with a place in a file
// starts with it, as editors and CI systems expect.
func (a *app) report(err error) {
	seen := map[string]bool{}
	for _, err := range split(err) {
		text := output.Advice.Explain(err)
		if seen[text] {
			continue
		}
		seen[text] = true
		if problem, ok := asExactly[load.Problem](err); ok {
			a.printProblem(problem, output.Plain, "")
			continue
		}
		prefix := a.err.Paint(output.Red, "error:") + " "
		for line := range strings.Lines(text) {
			a.err.Message(prefix + output.Sanitize(strings.TrimSuffix(line, "\n")) + "\n")
			prefix = "  "
		}
	}
}

func (a *app) printProblem(problem load.Problem, style output.Style, label string) {
	place := ""
	if problem.File != "" {
		place = a.err.Paint(output.Bold, problem.Position.String()+":") + " "
	}
	problem.Position = load.Position{}
	a.err.Message(place + a.err.Paint(style, label) + output.Sanitize(output.Advice.Explain(problem)) + "\n")
}

// asExactly is errors.AsType without unwrapping, which would lose the wrapper's text.
func asExactly[T any](err error) (T, bool) {
	found, ok := any(err).(T)
	return found, ok
}

// split returns the errors that err joins, or else err alone.
func split(err error) []error {
	var parts []error
	if about, ok := asExactly[*planner.ObjectError](err); ok {
		for _, part := range split(about.Err) {
			parts = append(parts, &planner.ObjectError{Object: about.Object, Err: part})
		}
		return parts
	}
	list, ok := asExactly[interface{ Unwrap() []error }](err)
	// An error with several %w is a list too, but has text of its own.
	if !ok || err.Error() != errors.Join(list.Unwrap()...).Error() {
		return []error{err}
	}
	for _, part := range list.Unwrap() {
		parts = append(parts, split(part)...)
	}
	return parts
}

// withPositions gives each fault in err its place in the files.
func withPositions(set *load.Set, err error) error {
	if err == nil {
		return nil
	}
	parts := split(err)
	for i, part := range parts {
		object, fault := faultIn(part)
		if object == nil {
			continue
		}
		at := slices.IndexFunc(set.Documents, func(d *load.Document) bool { return d.Object.Identity() == object.Identity() })
		if at >= 0 {
			parts[i] = set.Documents[at].Locate(fault)
		}
	}
	return errors.Join(parts...)
}

// faultIn returns the document and the field that an error is about. The document is nil if there is no such field.
func faultIn(err error) (v1.Object, v1.Fault) {
	about, isAbout := errors.AsType[*planner.ObjectError](err)
	if fault, isFault := errors.AsType[v1.Fault](err); isAbout && isFault {
		return about.Object, fault
	}
	if signIn, ok := errors.AsType[*planner.CredentialsError](err); ok {
		return signIn.Object, v1.Fault{Path: signIn.Path, Cause: output.Advice.Explain(err)}
	}
	return nil, v1.Fault{}
}
