package gcpapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"cloud.google.com/go/auth"
	"golang.org/x/oauth2"
	"google.golang.org/api/googleapi"

	"github.com/poolwright/poolwright/internal/hint"
)

const signIn = "run gcloud auth application-default login, or set GOOGLE_APPLICATION_CREDENTIALS or " + tokenVariable

// Error is a failed call or operation, in words that name the cause and the
// fix. If Google answered, it wraps a *googleapi.Error.
type Error struct {
	text  string
	hint  hint.Kind
	cause error
	// attempts is how many Retry may make in all. It is 0 once Retry has given up.
	attempts  int
	transient bool
}

func (e *Error) Error() string { return e.text }

// Explanation is the whole message. It lets callers drop the HTTP client's wrapping.
func (e *Error) Explanation() string { return e.text }

// Summary implements redact.Summarizer.
func (e *Error) Summary() string {
	if api, answered := errors.AsType[*googleapi.Error](e.cause); answered {
		return fmt.Sprintf("Google answered %d %s", api.Code, http.StatusText(api.Code))
	}
	return "a call to Google Cloud failed"
}

// Hint implements hint.Hinter.
func (e *Error) Hint() hint.Hint { return hint.Hint{Kind: e.hint} }

// Transient reports whether the same call may succeed later, even if Retry has given up.
func (e *Error) Transient() bool { return e.transient }

func (e *Error) Unwrap() error { return e.cause }

// IsNotFound reports whether Google said that there is no such resource.
func IsNotFound(err error) bool { return hasStatus(err, http.StatusNotFound) }

// IsDenied reports whether Google said that the credentials may not make the call.
func IsDenied(err error) bool {
	return hasStatus(err, http.StatusForbidden) && !throttled(err) && !HasReason(err, "quotaExceeded")
}

// hasStatus reports whether Google answered with the HTTP status.
func hasStatus(err error, status int) bool {
	api, ok := errors.AsType[*googleapi.Error](err)
	return ok && api.Code == status
}

// HasReason reports whether Google gave one of the reasons.
func HasReason(err error, reasons ...string) bool {
	api, ok := errors.AsType[*googleapi.Error](err)
	return ok && slices.ContainsFunc(api.Errors, func(item googleapi.ErrorItem) bool { return slices.Contains(reasons, item.Reason) })
}

// throttled reports a rate limit. Compute Engine signals one with a 403.
func throttled(err error) bool {
	return hasStatus(err, http.StatusTooManyRequests) ||
		hasStatus(err, http.StatusForbidden) && HasReason(err, "rateLimitExceeded", "userRateLimitExceeded")
}

// signInFailed reports whether the credentials were refused a token.
func signInFailed(err error) bool {
	if refusal, ok := errors.AsType[*auth.Error](err); ok {
		return !refusal.Temporary()
	}
	return errors.As(err, new(*oauth2.RetrieveError))
}

func describe(request *http.Request, err error) (string, hint.Kind) {
	_, resource, _ := strings.Cut(request.URL.Path, "/projects/")
	call := request.Method + " projects/" + resource
	api, answered := errors.AsType[*googleapi.Error](err)
	switch {
	case signInFailed(err), hasStatus(err, http.StatusUnauthorized):
		return "Google does not accept the credentials, which may have expired; " + signIn, 0
	case !answered:
		return fmt.Sprintf("cannot reach Google Cloud at %s://%s (%v); check the network and %s",
			request.URL.Scheme, request.URL.Host, err, endpointVariable), 0
	}
	// A proxy's reply has no message, and its body may be a whole page.
	message := strings.TrimSuffix(cmp.Or(api.Message, http.StatusText(api.Code)), ".")
	switch {
	case throttled(err):
		return fmt.Sprintf("Google is throttling %s (%s)", call, message), hint.RetryLater
	case IsDenied(err):
		return fmt.Sprintf("Google denied %s (%s); check the project, that its API is enabled, and the roles of these credentials",
			call, message), 0
	case api.Code == http.StatusPreconditionFailed:
		return fmt.Sprintf("Google refused %s (%s), since someone else has just changed it", call, message), hint.Retry
	case api.Code >= http.StatusInternalServerError:
		return fmt.Sprintf("Google failed at %s (%d: %s)", call, api.Code, message), hint.Retry
	default:
		return fmt.Sprintf("Google refused %s: %s", call, message), 0
	}
}

func credentialsError(err error) error {
	if strings.Contains(err.Error(), "could not find default credentials") {
		return &Error{cause: err, text: "no Google credentials were found; " + signIn}
	}
	return &Error{cause: err, text: fmt.Sprintf("the Google credentials cannot be loaded (%v); %s", err, signIn)}
}
