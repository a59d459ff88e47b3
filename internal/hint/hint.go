// Package hint attaches advice to errors as data. What a user should do next
// depends on how they run Poolwright: a flag on the command line is an
// annotation or a spec field in the controller. So each words hints for itself.
package hint

import (
	"fmt"
	"slices"
)

// Hint is one piece of advice.
type Hint struct {
	Kind Kind
	// Allowance is the CODE:OBJECT to accept, if Kind is Allow.
	Allowance string
}

// Kind says what would help. The zero Kind is no advice.
type Kind int

// The kinds of advice.
const (
	// Retry is for work that another try will finish.
	Retry Kind = iota + 1
	// RetryLater is Retry for a cloud that is throttling.
	RetryLater
	// RetryWithLongerTimeout is Retry for a cloud operation that outlasted the timeout.
	RetryWithLongerTimeout
	// ResumeOrGoBack is for a rollout that has left its checkpoint, and Resume for one that has no other way to go.
	ResumeOrGoBack
	Resume
	// WaitForLease is for a cluster in which another run is writing.
	WaitForLease
	// Adopt is for a resource that is not managed by Poolwright.
	Adopt
	// TakeOver is for a resource that has another owner.
	TakeOver
	// Allow is for a blocker that the user may accept.
	Allow
	// SetKubeconfig is for nodes that must be drained when there is no kubeconfig.
	SetKubeconfig
	// ChooseClusterToDrain is for nodes that must be drained in a cluster that cannot be used.
	ChooseClusterToDrain
	// ChooseClusterToUncordon is the same for nodes that must be uncordoned.
	ChooseClusterToUncordon
	// SkipRoll is for a change that can be written while its nodes keep running.
	SkipRoll
	// DeleteUnready is for a drain that is held up by pods which are not Ready on outdated nodes.
	DeleteUnready
	// DefineDefaults is for a pool that extends defaults which do not exist.
	DefineDefaults
	// AwaitWindow is for drains that their pool's maintenance window holds back.
	AwaitWindow
	// ChooseClusters is for a run that cannot plan some of its clusters.
	ChooseClusters

	kindCount
)

// Kinds returns every Kind, so that tests can check that each has its words.
func Kinds() []Kind {
	var kinds []Kind
	for kind := Retry; kind < kindCount; kind++ {
		kinds = append(kinds, kind)
	}
	return kinds
}

// Hinter is an error that carries advice. Its text leaves the advice out.
type Hinter interface {
	error
	Hint() Hint
}

type hinted struct {
	error
	hint Hint
}

func (h hinted) Hint() Hint    { return h.hint }
func (h hinted) Unwrap() error { return h.error }

// With returns err with a hint.
func With(err error, hint Hint) error { return hinted{err, hint} }

// Errorf is fmt.Errorf with a hint of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return With(fmt.Errorf(format, args...), Hint{Kind: k})
}

// Of returns the distinct hints in err and in all that it wraps, innermost first.
func Of(err error) []Hint {
	var hints []Hint
	var visit func(error)
	visit = func(err error) {
		switch wrapper := err.(type) { //nolint:errorlint // errors.As would stop at the first hint.
		case interface{ Unwrap() error }:
			visit(wrapper.Unwrap())
		case interface{ Unwrap() []error }:
			for _, inner := range wrapper.Unwrap() {
				visit(inner)
			}
		}
		hinter, ok := err.(Hinter) //nolint:errorlint // As above.
		if ok && hinter.Hint().Kind != 0 && !slices.Contains(hints, hinter.Hint()) {
			hints = append(hints, hinter.Hint())
		}
	}
	visit(err)
	return hints
}

// Has reports whether err carries a hint of this kind.
func Has(err error, kind Kind) bool {
	return slices.ContainsFunc(Of(err), func(h Hint) bool { return h.Kind == kind })
}

// Wording turns a hint into advice for one kind of user, or "" if there is none for them.
type Wording func(Hint) string

// Append returns text followed by the advice.
func (word Wording) Append(text string, hints ...Hint) string {
	var said []string
	for _, hint := range hints {
		if advice := word(hint); advice != "" && !slices.Contains(said, advice) {
			text, said = text+"; "+advice, append(said, advice)
		}
	}
	return text
}

// Explain returns the error's text followed by its advice.
func (word Wording) Explain(err error) string { return word.Append(err.Error(), Of(err)...) }
