package spotapi

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/poolwright/poolwright/internal/hint"
)

// The error codes that callers act on.
const (
	CodeNoInstances    = "CLUSTER_HAS_NO_ACTIVE_INSTANCES"
	codeNoLaunchSpec   = "CANT_GET_OCEAN_LAUNCH_SPEC"
	codeRollInProgress = "CLUSTER_ROLL_ALREADY_IN_PROGRESS"
)

// Error is a call that failed.
type Error struct {
	// Status is 0 if no whole reply came.
	Status   int
	Problems []Problem

	request, account, detail string
	once, connectionFault    bool
	wait                     time.Duration
}

// Problem is one of the reasons that Spot gives.
type Problem struct{ Code, Message, Field string }

// Error implements error.
func (e *Error) Error() string {
	var reasons []string
	if e.Status != 0 {
		reasons = append(reasons, fmt.Sprintf("%d %s", e.Status, http.StatusText(e.Status)))
	}
	for _, p := range e.Problems {
		reason := p.Code + ": " + p.Message
		if p.Field != "" {
			reason += " (" + p.Field + ")"
		}
		reasons = append(reasons, reason)
	}
	if e.detail != "" {
		reasons = append(reasons, e.detail)
	}
	text := fmt.Sprintf("Spot, %s: %s", e.request, strings.Join(reasons, ": "))
	switch {
	case e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden:
		return text + "; check that the token in SPOTINST_TOKEN or the credentials file is valid, and may use " + e.account
	case e.Status == http.StatusTooManyRequests:
		return text + "; the organization is over its rate limit, so try again in a minute"
	case e.once && !e.refused():
		return text + "; it may have taken effect, so it was not sent again"
	}
	return text
}

// Summary implements redact.Summarizer.
func (e *Error) Summary() string {
	if e.Status != 0 {
		return fmt.Sprintf("Spot answered %d %s", e.Status, http.StatusText(e.Status))
	}
	return "a call to Spot failed"
}

// Hint implements hint.Hinter.
func (e *Error) Hint() hint.Hint {
	if e.once && !e.refused() {
		return hint.Hint{Kind: hint.Retry}
	}
	return hint.Hint{}
}

// Transient reports whether the same call may succeed later.
func (e *Error) Transient() bool {
	switch e.Status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return true
	case http.StatusNotImplemented:
		return false
	default:
		return e.connectionFault || e.Status >= http.StatusInternalServerError || HasCode(e, codeRollInProgress)
	}
}

// isConnectionFault tells a network that may recover from a mistake, such as an unknown host or a bad certificate.
func isConnectionFault(err error) bool {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return !lookup.IsNotFound
	}
	if socket, ok := errors.AsType[*net.OpError](err); ok && socket.Op != "remote error" { // That is a TLS alert.
		return true
	}
	return utilnet.IsTimeout(err) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) || errors.Is(err, io.ErrUnexpectedEOF)
}

// refused reports whether Spot is known to have done nothing.
func (e *Error) refused() bool {
	return e.Status >= http.StatusBadRequest && e.Status < http.StatusInternalServerError
}

func (e *Error) attempts() int {
	switch {
	case e.Status == http.StatusTooManyRequests:
		return throttledAttempts
	case e.once || e.refused():
		return 1
	default:
		return otherAttempts
	}
}

// HasCode reports whether Spot gave this code as a reason.
func HasCode(err error, code string) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && slices.ContainsFunc(failure.Problems, func(p Problem) bool { return p.Code == code })
}
