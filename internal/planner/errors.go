package planner

import (
	"errors"
	"fmt"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
)

// ErrNotOurs marks the refusal to touch a resource that is unmarked, or another owner's.
var ErrNotOurs = errors.New("the resource is not the document's own")

// ErrMidReplacement marks the refusal to hand over a resource while another takes its place.
var ErrMidReplacement = errors.New("in the middle of a replacement")

// notOursError is ErrNotOurs with a text of its own.
type notOursError struct{ error }

func (notOursError) Is(target error) bool { return target == ErrNotOurs }
func (e notOursError) Unwrap() error      { return e.error }

// ObjectError is an error about one document. Where it is about one field,
// Err is a v1.Fault.
type ObjectError struct {
	Object v1.Object
	Err    error
}

func (e *ObjectError) Error() string {
	id := e.Object.Identity()
	if id.Credentials != (v1.Credentials{}) {
		return fmt.Sprintf("%s@%s: %v", id, id.Credentials.Label(), e.Err) // Another account may have a pool of that name.
	}
	return fmt.Sprintf("%s: %v", id, e.Err)
}

func (e *ObjectError) Unwrap() error { return e.Err }

// About ties an error to its document.
func About(object v1.Object, err error) error {
	if err == nil {
		return nil
	}
	return &ObjectError{Object: object, Err: backend.TrimSDKPrefix(err)}
}
