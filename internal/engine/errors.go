package engine

import (
	"errors"
	"fmt"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// ErrBlocked means that findings stood in the way, and nothing was written.
var ErrBlocked = errors.New("the plan has blockers, so nothing was changed")

// ErrNotOurs marks the refusal to touch a resource that is unmarked, or another owner's.
var ErrNotOurs = errors.New("the resource is not the document's own")

// ErrMidReplacement marks the refusal to hand over a resource while another takes its place.
var ErrMidReplacement = errors.New("in the middle of a replacement")

func notOurs(format string, args ...any) error {
	return reworded{error: ErrNotOurs, text: fmt.Sprintf(format, args...)}
}

// ObjectError is an error about one document. Where it is about one field,
// Err is a v1.Fault.
type ObjectError struct {
	Object v1.Object
	Err    error
}

func (e *ObjectError) Error() string {
	return fmt.Sprintf("%s: %v", e.Object.Identity(), e.Err)
}

func (e *ObjectError) Unwrap() error { return e.Err }

// About ties an error to its document.
func About(object v1.Object, err error) error {
	if err == nil {
		return nil
	}
	return &ObjectError{Object: object, Err: plainly(err)}
}

// explained is a cloud's error that says all there is to say.
type explained interface {
	error
	Explanation() string
}

// reworded is an error with another text.
type reworded struct {
	error
	text string
}

func (r reworded) Error() string { return r.text }

func (r reworded) Unwrap() error { return r.error }

// plainly drops the words that an SDK puts around an explained error.
func plainly(err error) error {
	for wrapper := err; wrapper != nil; wrapper = errors.Unwrap(wrapper) {
		if cloud, ok := errors.Unwrap(wrapper).(explained); ok { //nolint:errorlint // Only the direct wrapper is to go.
			return reworded{error: err, text: strings.Replace(err.Error(), wrapper.Error(), cloud.Explanation(), 1)}
		}
	}
	return err
}

// joinDistinct reports once what many pools ran into, such as expired credentials.
func joinDistinct(errs []error) error {
	seen := map[string]bool{}
	var distinct []error
	for _, err := range errs {
		if err == nil {
			continue
		}
		text := err.Error()
		if cloud, ok := errors.AsType[explained](err); ok {
			text = cloud.Explanation()
		}
		if !seen[text] {
			seen[text], distinct = true, append(distinct, err)
		}
	}
	return errors.Join(distinct...)
}
