package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/health"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/planner"
	"github.com/poolwright/poolwright/internal/poll"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/redact"
)

// firstNode is the wait of one pool that had no machine.
type firstNode struct {
	op *planner.Operation
	// watch is nil if the credentials may only list nodes.
	watch *kube.Watch
	// baseline is that of the cluster's other nodes. It is nil until first needed.
	baseline *health.Baseline
}

// NeverJoinedKey is where a cluster stores that the wait for a pool's first node has failed.
// The next plan is empty, and without this a rerun would pass.
func NeverJoinedKey(op *planner.Operation) string {
	return "never-joined-" + backend.IdentityDigest(op.Doc.Identity())
}

func awaitsFirstNode(op *planner.Operation) bool {
	return grows(op) && len(op.Instances) == 0 && !op.NoDrain && clientOf(op) != nil
}

// awaitFirstNodes waits until each grown pool that had no machine has a usable node.
// A machine that runs does not show that its image, role and network let it join.
func (e *Executor) awaitFirstNodes(ctx context.Context, ops []*planner.Operation) error {
	ctx, stopWatches := context.WithCancel(ctx)
	defer stopWatches()
	var waits []*firstNode
	clusters := e.newClusterRun()
	for _, op := range ops {
		if !awaitsFirstNode(op) {
			continue
		}
		r, err := clusters.newPoolRun(ctx, op)
		if err != nil && !apierrors.IsForbidden(err) {
			return planner.About(op.Doc, err)
		}
		waits = append(waits, &firstNode{op: op, watch: r.watch})
	}
	started := time.Now()
	return poll.Until(ctx, e.Poll, func() (bool, error) {
		if len(waits) == 0 {
			return true, nil
		}
		var docs []v1.Object
		var waiting []*planner.Operation
		for _, w := range waits {
			docs, waiting = append(docs, w.op.Doc), append(waiting, w.op)
		}
		inventory, err := e.list(progress.With(ctx, e.Progress), docs...)
		if err != nil {
			e.failUnread(ctx, waiting, err)
			return false, err
		}
		var errs []error
		waits = slices.DeleteFunc(waits, func(w *firstNode) bool {
			done, err := e.pollFirstNode(ctx, w, inventory, started)
			errs = append(errs, planner.About(w.op.Doc, err))
			if done {
				e.endGrowth(w.op)
			}
			return done
		})
		return len(waits) == 0, errors.Join(errs...)
	})
}

func (e *Executor) pollFirstNode(ctx context.Context, w *firstNode, inventory planner.Inventory, started time.Time) (done bool, err error) {
	live, listed := inventory.Named(w.op.Doc.Identity(), w.op.Desired.CloudName)
	if listed && live.Count == 0 {
		return true, nil // An autoscaler has emptied it.
	}
	var gate health.Result
	err = e.retryTransient(ctx, func() (err error) {
		gate, err = w.gate(ctx, backend.Active(live.Instances))
		return err
	})
	if err != nil {
		return false, err
	}
	event := progress.Event{Pool: w.op.Label(), Stage: "joining", Detail: gate.String()}
	switch {
	case gate.Passed():
		event.Stage, event.Status = "joined", progress.Done
	case time.Since(started) > min(e.Timeout, w.op.Spec().Rollout.ReadyTimeout.Duration):
		event.Status = progress.Failed
		err = fmt.Errorf("no usable node after %s: %s; the pool is applied, and its machines run: "+
			"check its image, bootstrap, role and network, and that this is its cluster",
			time.Since(started).Round(time.Second), gate.String())
		err = redact.WithSummary(err, "no usable node: "+gate.String())
		_ = clientOf(w.op).Store(ctx, map[string][]byte{NeverJoinedKey(w.op): []byte(gate.String())}) // It only informs a rerun.
	}
	e.Progress.Send(event)
	return gate.Passed(), err
}

// gate passes once one of the instances is a usable node. Until then it describes one that has joined, if any has.
func (w *firstNode) gate(ctx context.Context, instances []backend.Instance) (health.Result, error) {
	nodes, err := w.nodesOf(ctx, instances)
	if err != nil {
		return health.Result{}, err
	}
	result := health.Result{State: health.Wait, Problem: health.Problem{Reason: "it has no machine"}}
	if len(instances) > 0 {
		result.Problem = health.Problem{Node: instances[0].ID, Reason: "has not joined the cluster " + clientOf(w.op).Name}
	}
	options := health.Options{Allow: w.op.Gates.Allow}
	// The file's own start-up taints count as intended, since the agent that lifts one may be installed after its first pool.
	for _, taint := range w.op.Spec().Taints {
		options.PoolTaints = append(options.PoolTaints, corev1.Taint{Key: taint.Key, Effect: corev1.TaintEffect(taint.Effect)})
	}
	for _, node := range nodes {
		if w.watch == nil {
			result = health.FirstNodeUsable(nil, health.Baseline{}, options, node)
		} else {
			result = health.FirstNodeUsable(w.watch, w.baselineWithout(instances), options, node)
		}
		if result.Passed() {
			break
		}
	}
	return result, nil
}

func (w *firstNode) nodesOf(ctx context.Context, instances []backend.Instance) ([]*corev1.Node, error) {
	if w.watch != nil {
		return (&poolRun{watch: w.watch}).nodesOf(instances), nil
	}
	nodes, err := clientOf(w.op).Nodes(ctx)
	return slices.DeleteFunc(nodes, func(node *corev1.Node) bool { return !backend.Contains(instances, kube.InstanceID(node)) }), err
}

func (w *firstNode) baselineWithout(instances []backend.Instance) health.Baseline {
	if w.baseline == nil {
		var others []string
		for _, node := range w.watch.Snapshot().Nodes {
			if !backend.Contains(instances, kube.InstanceID(node)) {
				others = append(others, node.Name)
			}
		}
		w.baseline = new(health.NewBaseline(w.watch, others))
	}
	return *w.baseline
}
