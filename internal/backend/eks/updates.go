package eks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/poll"
	"github.com/poolwright/poolwright/internal/progress"
)

// A group takes one update at a time, and is ACTIVE again even after one that
// failed. So the result is read from the update, and not from the group.

// errUpdateFailed marks an update that EKS began and did not finish.
var errUpdateFailed = errors.New("EKS could not update the node group")

// sender starts an update of the group as it is now. It returns nil if none is needed.
type sender func(g *group) (*ekstypes.Update, error)

// update sends one update once the group is idle, and waits for its result. The document may be nil.
func (b *Backend) update(ctx context.Context, at address, doc *v1.WorkerPool, send sender) error {
	var started *ekstypes.Update
	err := poll.Until(ctx, poll.Longest, func() (bool, error) {
		g, err := b.fetch(ctx, at, doc)
		if err != nil {
			return false, err
		}
		if !g.busy() {
			started, err = send(g)
			if !awsapi.HasCode(err, codeInUse) {
				return true, g.withHealthIssues(err)
			}
		}
		progress.From(ctx).Send(progress.Event{Stage: "waiting", Detail: "EKS is busy with another update"})
		return false, nil
	})
	if err != nil || started == nil {
		return err
	}
	return b.waitUpdate(ctx, at, started)
}

// configBuilder returns the config update that a group needs, or nil if it needs none.
type configBuilder func(*group) *eks.UpdateNodegroupConfigInput

// updateConfig makes one config update. The document may be nil.
func (b *Backend) updateConfig(ctx context.Context, at address, doc *v1.WorkerPool, build configBuilder) error {
	look := func(ctx context.Context) (*group, error) {
		if _, err := b.waitIdle(ctx, at); err != nil {
			return nil, err
		}
		return b.fetch(ctx, at, doc)
	}
	// Once the count is held, upTo is the upper bound to go back to. Sent is the one that the update sets.
	var upTo, sent int
	err := b.update(ctx, at, doc, func(g *group) (started *ekstypes.Update, err error) {
		// The sizes depend on the current count, and stale ones would make EKS terminate nodes.
		err = awsapi.RetryWithReread(ctx, g, look, func(g *group) error {
			input := build(g)
			if input == nil {
				return nil
			}
			if input.ScalingConfig != nil && g.asg != nil && g.asg.Bounds().Max > g.asg.Desired() {
				upTo = g.asg.Bounds().Max
				if err := b.holdCount(ctx, g); err != nil {
					return err
				}
			}
			input.ClusterName, input.NodegroupName = &at.cluster, &at.name
			reply, err := b.Clients.EKS.UpdateNodegroupConfig(ctx, input, awsapi.NoRetryEKS)
			if err == nil {
				started = reply.Update
			}
			// Also after an error: if only the reply was lost, the next try finds nothing left to send.
			if input.ScalingConfig != nil {
				sent = int(*input.ScalingConfig.MaxSize)
			}
			return err
		})
		return started, err
	})
	if err == nil {
		upTo = cmp.Or(sent, upTo)
	}
	if upTo == 0 {
		return err
	}
	return cmp.Or(err, b.releaseCount(ctx, at, upTo))
}

// waitUpdate waits for an update's result.
func (b *Backend) waitUpdate(ctx context.Context, at address, update *ekstypes.Update) error {
	event := progress.Event{Stage: "updating", Detail: "waiting for EKS's update " + aws.ToString(update.Id)}
	if update.Type == ekstypes.UpdateTypeVersionUpdate {
		event.Stage = "rolling"
	}
	err := poll.Until(ctx, poll.Longest, func() (done bool, err error) {
		if update.Status == ekstypes.UpdateStatusInProgress {
			progress.From(ctx).Send(event)
			update, err = b.describeUpdate(ctx, at, aws.ToString(update.Id))
		}
		return err != nil || update.Status != ekstypes.UpdateStatusInProgress, err
	})
	if err != nil || update.Status == ekstypes.UpdateStatusSuccessful {
		return err
	}
	var issues []string
	for _, detail := range update.Errors {
		issues = append(issues, formatIssue(string(detail.ErrorCode), detail.ErrorMessage, detail.ResourceIds))
	}
	// The update's own errors are worth telling even if the group cannot be read.
	if g, _ := b.describe(ctx, at); g != nil {
		issues = append(issues, lists.Without(g.issues(), issues)...)
	}
	return fmt.Errorf("%w %s: update %s is %s: %s", errUpdateFailed, at.name, aws.ToString(update.Id), update.Status, joinIssues(issues))
}

func (b *Backend) describeUpdate(ctx context.Context, at address, id string) (*ekstypes.Update, error) {
	reply, err := b.Clients.EKS.DescribeUpdate(ctx, &eks.DescribeUpdateInput{Name: &at.cluster, NodegroupName: &at.name, UpdateId: &id})
	if err != nil {
		return nil, err
	}
	return reply.Update, nil
}

// inFlight returns the group's unfinished update, or nil. EKS lists only IDs, in no stated order.
func (b *Backend) inFlight(ctx context.Context, at address) (*ekstypes.Update, error) {
	pager := eks.NewListUpdatesPaginator(b.Clients.EKS, &eks.ListUpdatesInput{Name: &at.cluster, NodegroupName: &at.name})
	ids, err := awsapi.All(ctx, pager, func(page *eks.ListUpdatesOutput) []string { return page.UpdateIds })
	for _, id := range slices.Backward(ids) {
		update, err := b.describeUpdate(ctx, at, id)
		if err != nil || update.Status == ekstypes.UpdateStatusInProgress {
			return update, err
		}
	}
	return nil, err
}

// waitIdle waits until EKS has finished creating or updating a group, successfully or not.
func (b *Backend) waitIdle(ctx context.Context, at address) (g *group, err error) {
	err = poll.Until(ctx, poll.Longest, func() (bool, error) {
		g, err = b.existing(ctx, at)
		if err != nil || !g.busy() {
			return true, err
		}
		detail := strings.Join(append([]string{"waiting for EKS"}, g.issues()...), "; ")
		progress.From(ctx).Send(progress.Event{Stage: strings.ToLower(string(g.Status)), Detail: detail})
		return false, nil
	})
	return g, err
}

// waitIdleAsPlanned waits for any update in flight, and returns the group, which must be
// the one that was planned. A failed update is only a warning, unless it was our own roll.
func (b *Backend) waitIdleAsPlanned(ctx context.Context, live backend.Observed, doc *v1.WorkerPool) (*group, error) {
	at := addressOf(live.Object, live.CloudName)
	g, err := b.existing(ctx, at)
	if err != nil {
		return nil, err
	}
	if g.uid() != live.UID {
		return nil, hint.Retry.Errorf("%s is no longer the node group that the plan was made for", at.name)
	}
	if g.Status == ekstypes.NodegroupStatusUpdating {
		update, err := b.inFlight(ctx, at)
		if update != nil {
			err = b.waitUpdate(ctx, at, update)
		}
		if errors.Is(err, errUpdateFailed) && !g.metadata.rollPending() {
			progress.From(ctx).Send(progress.Event{Status: progress.Warning, Stage: "an earlier update failed", Detail: err.Error()})
		} else if err != nil {
			return nil, err
		}
	}
	if g.busy() {
		if g, err = b.waitIdle(ctx, at); err != nil {
			return nil, err
		}
	}
	g.doc = doc
	return g, cmp.Or(g.createFailure(), b.loadParts(ctx, g))
}
