package awssim

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/poolwright/poolwright/internal/sandbox"
)

// ErrInvalidInstanceProfile is Auto Scaling's answer to an instance profile
// that is misspelt or too new to have propagated. It is meant for sandbox.FailFirst.
var ErrInvalidInstanceProfile = unusableTemplate(unknownProfile("prod-workers"))

func fail(code, format string, args ...any) error {
	return &sandbox.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// invalid is Auto Scaling's catch-all error.
func invalid(format string, args ...any) error { return fail("ValidationError", format, args...) }

// notModelled has a code that AWS never sends, so no client mistakes it for an answer.
func notModelled(what string) error {
	return fail("SandboxNotModelled", "The sandbox does not model %s.", what)
}

func unusableTemplate(reason error) error {
	return invalid("You must use a valid fully-formed launch template. %s", reason)
}

func unknownProfile(name string) error {
	return launchErrorf("Value (%s) for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name", name)
}

// launchError is EC2's reason for refusing a launch. Auto Scaling passes on its
// text alone, in a ValidationError or a failed activity.
type launchError string

func (e launchError) Error() string { return string(e) }

func launchErrorf(format string, args ...any) error { return launchError(fmt.Sprintf(format, args...)) }

// withCode returns another service's error, if there is one, under a new code.
func withCode(code string, err error) error {
	if known, ok := errors.AsType[*sandbox.Error](err); ok {
		return fail(code, "%s", known.Message)
	}
	if err != nil {
		return fail(code, "%s", err)
	}
	return nil
}

// errorCode is a service's own name and HTTP status for a common failure.
type errorCode struct {
	status int
	code   string
}

func (c errorCode) with(message string) *sandbox.Error {
	return &sandbox.Error{Status: c.status, Code: c.code, Message: message}
}

// translate returns err as this service reports it.
func (s *service) translate(err error, call sandbox.Call, caller *principal) *sandbox.Error {
	if known, ok := errors.AsType[*sandbox.Error](err); ok {
		return known
	}
	switch {
	case errors.Is(err, sandbox.ErrThrottled):
		return s.throttled.with("Rate exceeded")
	case errors.Is(err, sandbox.ErrExpiredToken):
		return s.expired.with("The security token included in the request is expired")
	case errors.Is(err, sandbox.ErrDenied):
		return s.denied.with(fmt.Sprintf("User: %s is not authorized to perform: %s:%s", caller.arn, call.Service, call.Action))
	}
	return errorCode{http.StatusInternalServerError, "InternalFailure"}.with(err.Error())
}
