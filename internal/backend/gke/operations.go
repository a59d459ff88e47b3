package gke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"google.golang.org/api/googleapi"

	"github.com/poolwright/poolwright/internal/poll"
	"github.com/poolwright/poolwright/internal/progress"
)

// request is a call on a pool that starts an operation.
type request struct {
	method string
	// verb follows the pool's path, as in ":setSize".
	verb string
	body any
}

// operation is GKE's Operation.
type operation struct {
	Name, OperationType, TargetLink string
	Status, StatusMessage, Detail   string
	Error                           *struct {
		Code    int
		Message string
	}
	Progress struct {
		Metrics []struct{ Name, IntValue string }
	}
}

// operationError is an operation that is done, and failed.
type operationError struct{ name, message string }

func (e operationError) Error() string {
	return fmt.Sprintf("GKE's %s failed: %s", e.name, withAdvice(e.message))
}

// withAdvice explains Compute Engine's words for sole-tenant hosts that are full.
func withAdvice(message string) string {
	if !strings.Contains(message, "No feasible nodes") {
		return message
	}
	return strings.TrimSuffix(message, ".") + "; the sole-tenant hosts must hold the new nodes beside the old, so raise the size of their group, or let it autoscale"
}

func (op *operation) failure() error {
	switch {
	case op.Error != nil && (op.Error.Code != 0 || op.Error.Message != ""):
		return operationError{op.Name, cmp.Or(op.Error.Message, op.StatusMessage, fmt.Sprint("code ", op.Error.Code))}
	case op.StatusMessage != "":
		return operationError{op.Name, op.StatusMessage}
	default:
		return nil
	}
}

func (op *operation) headway() string {
	metrics := map[string]string{}
	for _, metric := range op.Progress.Metrics {
		metrics[metric.Name] = metric.IntValue
	}
	if total := metrics["NODES_TOTAL"]; total != "" {
		return fmt.Sprintf("%s of %s nodes done", cmp.Or(metrics["NODES_DONE"], metrics["NODES_COMPLETE"], "0"), total)
	}
	return cmp.Or(op.Detail, "waiting for "+op.Name)
}

// busyWording matches the ways in which GKE says that another operation is in the way.
var busyWording = regexp.MustCompile(`incompatible operation|CLUSTER_ALREADY_HAS_OPERATION|Please wait and try again once it(?: is|'s) done`)

// obstacle returns GKE's words if it refused a call only for now, and otherwise "".
func obstacle(err error) string {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return ""
	}
	busy := refusal.Code == http.StatusBadRequest && busyWording.MatchString(refusal.Message+refusal.Body)
	staleEtag := strings.Contains(refusal.Body, `"ABORTED"`)
	if busy || staleEtag || refusal.Code == http.StatusTooManyRequests {
		return cmp.Or(refusal.Message, http.StatusText(refusal.Code))
	}
	return ""
}

// start makes a call, and waits out what is in its way. The call may decide to
// start no operation.
func (b *Backend) start(ctx context.Context, call func(op *operation) error) (*operation, error) {
	op, inTheWay := &operation{}, ""
	err := poll.Until(ctx, b.clients.Poll, func() (bool, error) {
		err := call(op)
		reason := obstacle(err)
		if reason == "" {
			return true, err
		}
		inTheWay = reason
		progress.From(ctx).Send(progress.Event{Stage: "waiting", Detail: reason})
		return false, nil
	})
	if err != nil && ctx.Err() != nil && inTheWay != "" {
		err = fmt.Errorf("%w, while GKE said: %s", err, inTheWay)
	}
	return op, err
}

// change sends a request and follows its operation. A wait can be long, so each
// attempt is made up anew from a fresh read. A nil request means that all is well.
func (b *Backend) change(ctx context.Context, at address, what string, prepare func(*nodePool) (*request, error)) error {
	op, err := b.start(ctx, func(op *operation) error {
		p, err := b.fetch(ctx, at)
		if err != nil {
			return err
		}
		r, err := prepare(p)
		if r == nil {
			return err
		}
		return b.clients.Container(ctx, r.method, b.poolPath(at)+r.verb, r.body, op)
	})
	if err != nil || op.Name == "" {
		return err
	}
	return b.follow(ctx, op, what)
}

var operationStages = map[string]string{"CREATE_NODE_POOL": "creating", "DELETE_NODE_POOL": "deleting"}

// follow waits for an operation's end, and returns its failure.
func (b *Backend) follow(ctx context.Context, op *operation, what string) error {
	name := op.Name
	err := poll.Until(ctx, b.clients.Poll, func() (bool, error) {
		if op.Status == "DONE" {
			return true, nil
		}
		progress.From(ctx).Send(progress.Event{Stage: cmp.Or(operationStages[op.OperationType], "updating"), Detail: what + ": " + op.headway()})
		op = &operation{}
		err := b.clients.Container(ctx, http.MethodGet, b.locationPath()+"/operations/"+name, nil, op)
		return op.Status == "DONE", err
	})
	if err != nil {
		return fmt.Errorf("following %s, which GKE goes on with: %w", name, err)
	}
	return op.failure()
}

// rejoin waits for whatever GKE is doing to a pool, and returns the pool. What
// an operation that failed has left undone shows in the pool.
func (b *Backend) rejoin(ctx context.Context, at address) (p *nodePool, err error) {
	err = poll.Until(ctx, b.clients.Poll, func() (bool, error) {
		if p, err = b.fetch(ctx, at); err != nil {
			return false, err
		}
		if p.Status != statusProvisioning && p.Status != statusReconciling && p.Status != statusStopping {
			return true, nil
		}
		return false, b.followAll(ctx, at)
	})
	return p, err
}

func (b *Backend) followAll(ctx context.Context, at address) error {
	var reply struct{ Operations []*operation }
	if err := b.clients.Container(ctx, http.MethodGet, b.locationPath()+"/operations", nil, &reply); err != nil {
		return err
	}
	for _, op := range reply.Operations {
		// A link's start varies: it may have the project's number, and "zones" for "locations".
		if op.Status == "DONE" || !strings.HasSuffix(op.TargetLink, "/clusters/"+at.cluster+"/nodePools/"+at.name) {
			continue
		}
		err := b.follow(ctx, op, "begun earlier")
		if failed, ok := errors.AsType[operationError](err); ok {
			progress.From(ctx).Send(progress.Event{Status: progress.Warning, Stage: "an earlier operation failed", Detail: failed.message})
		} else if err != nil {
			return err
		}
	}
	return nil
}
