package redact

import "errors"

// Summarizer is an error that can say what went wrong with no text of another program's. Such text may hold
// secrets that we do not know of, as a credential helper's output does, so only a summary is stored where others can read it.
type Summarizer interface {
	error
	Summary() string
}

// Summary returns that of the outermost Summarizer in err, or "".
func Summary(err error) string {
	if found, ok := errors.AsType[Summarizer](err); ok {
		return found.Summary()
	}
	return ""
}

// WithSummary makes an error a Summarizer, and leaves its text as it is.
func WithSummary(err error, summary string) error { return summarized{err, summary} }

type summarized struct {
	error
	summary string
}

func (s summarized) Summary() string { return s.summary }
func (s summarized) Unwrap() error   { return s.error }
