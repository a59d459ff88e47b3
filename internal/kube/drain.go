package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/redact"
	"github.com/poolwright/poolwright/internal/retry"
)

// recheck is how soon a drain looks again though nothing that it watches has
// changed, as when a webhook refused an eviction.
const recheck = 2 * time.Second

// parallelEvictions is how many of one node's pods are evicted at a time.
const parallelEvictions = 16

// DrainOptions are what a drain may do, and whom it tells.
type DrainOptions struct {
	// Allow lets pods be evicted that would otherwise block the drain.
	Allow v1.Allowances
	// BeforeEviction, if set, is told of each pod before every try to evict it.
	BeforeEviction func(*cluster.Pod)
	// ImpliedBudget, if set, is asked about each pod that has no budget. It returns why the pod must wait, or "".
	ImpliedBudget func(*cluster.Pod) string
	// First are the pods that go one at a time, ahead of the rest, because they must have the first choice of nodes.
	First []*cluster.Pod
	// DeleteUnready deletes the pods that are not Ready, if a budget refuses their eviction.
	DeleteUnready bool
	// Timeout, if set, bounds the drain. It starts anew while an implied budget holds a
	// pod, since whoever gives that budget also bounds the wait for the workload.
	Timeout time.Duration
	// Progress is told the stage, and what that is waiting for.
	Progress progress.Sink
}

// Drain cordons a node, evicts its pods, and waits for their volumes to detach.
// It retries while the API server is away, and never evicts a Ready pod past a budget.
func (w *Watch) Drain(ctx context.Context, node string, options DrainOptions) error {
	return w.newDrain(node, options).run(ctx)
}

// ErrDrainTimeout marks a drain that exceeded its Timeout.
var ErrDrainTimeout = errors.New("the drain timed out after")

// ErrNotEmpty means that a pod has come to a node since it was drained.
var ErrNotEmpty = errors.New("a pod has come to the node since it was drained")

// ConfirmEmpty asks the API server itself whether a drained node is still empty.
func (w *Watch) ConfirmEmpty(ctx context.Context, node string) error {
	pods, err := listAll(ctx, w.Client, w.sources().pods, "spec.nodeName="+node)
	d := w.newDrain(node, DrainOptions{})
	d.trackLatePods(nil) // It was empty, so any pod is late.
	if err == nil && len(d.remaining(pods)) > 0 {
		return ErrNotEmpty
	}
	return err
}

// EvictOnce tries once to evict each of these pods as a drain would, and does not wait for them.
func (w *Watch) EvictOnce(ctx context.Context, pods []*cluster.Pod, options DrainOptions) error {
	_, err := w.newDrain("", options).evictEach(ctx, pods)
	return err
}

// Uncordon lets a node whose drain was given up take pods again.
func (c *Client) Uncordon(ctx context.Context, node string) error {
	return c.editCurrent(ctx, node, uncordon)
}

// drain empties one node.
type drain struct {
	*Watch
	DrainOptions
	node string
	// started is when Timeout last started.
	started time.Time
	turn    turn
	// refusals holds each pod's last refused eviction.
	refusals   map[string]refusal
	refusalsMu sync.Mutex
	// late holds every pod seen, and is true for those that came after the drain began.
	late map[types.UID]bool
	// returns counts, by workload, the late pods that tolerate the cordon.
	returns map[string]int
}

func (w *Watch) newDrain(node string, options DrainOptions) *drain {
	return &drain{
		Watch: w, DrainOptions: options, node: node, started: time.Now(),
		refusals: map[string]refusal{}, returns: map[string]int{},
	}
}

// wait is one thing that a drain is waiting for. The zero wait is nothing.
type wait struct {
	reason string
	// allowance, if set, would end the wait.
	allowance string
	// tooFewReady, if set, is the workload that needs more Ready pods before one can go.
	tooFewReady string
	// untimed marks a wait that does not count against Timeout.
	untimed bool
}

func (d *drain) run(ctx context.Context) error {
	d.Progress.Send(progress.Event{Stage: "cordoning"})
	cordon := func(ctx context.Context) ([]wait, error) {
		return nil, d.editCurrent(ctx, d.node, SoftTaint, Cordon, excludeFromBalancers.on)
	}
	if err := d.until(ctx, "cordoning", cordon); err != nil {
		return err
	}
	if err := d.until(ctx, "draining", d.evictAll); err != nil {
		return err
	}
	// A volume that is pulled from a dying machine takes minutes to attach elsewhere.
	if err := d.until(ctx, "detaching", func(context.Context) ([]wait, error) { return d.attached(), nil }); err != nil {
		return err
	}
	// Something may have been bound here while the volumes detached.
	return d.until(ctx, "draining", d.evictAll)
}

// until repeats a step, whenever the cluster changes, until it waits for nothing.
func (d *drain) until(ctx context.Context, stage string, step func(context.Context) ([]wait, error)) error {
	for {
		changed := d.Changed()
		waits, err := step(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if retry.IsTransient(err) {
			// The cache may go on changing, and must not set the pace of the retries.
			waits, err, changed = []wait{{reason: "retrying: " + err.Error()}}, nil, nil
		}
		if err != nil || len(waits) == 0 {
			return err
		}
		event, pause := summarise(stage, waits), recheck
		d.Progress.Send(event)
		if slices.ContainsFunc(waits, func(w wait) bool { return w.untimed }) {
			d.started = time.Now()
		}
		if d.Timeout > 0 {
			pause = min(pause, d.Timeout-time.Since(d.started))
		}
		if pause <= 0 {
			return d.timedOut(event, waits)
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (d *drain) timedOut(last progress.Event, waits []wait) error {
	err := hint.With(fmt.Errorf("%w %s: %s", ErrDrainTimeout, d.Timeout, last.Detail), last.Hint)
	// What follows a colon is the API server's text, or a webhook's.
	reason, _, _ := strings.Cut(waits[0].reason, ": ")
	err = redact.WithSummary(err, fmt.Sprintf("%s %s: %s", ErrDrainTimeout, d.Timeout, reason))
	downOnLeavingNode := func(pod *cluster.Pod) bool {
		node := d.Node(pod.NodeName)
		return node != nil && SoftTainted(node) && cluster.MustEvict(pod) && !cluster.PodReady(pod) && !d.Terminating(pod)
	}
	for _, w := range waits {
		if !d.DeleteUnready && slices.ContainsFunc(d.PodsOf(w.tooFewReady), downOnLeavingNode) {
			return hint.With(err, hint.Hint{Kind: hint.DeleteUnready})
		}
	}
	return err
}

func summarise(stage string, waits []wait) progress.Event {
	const most = 2
	var reasons, allowances []string
	for _, w := range waits[:min(most, len(waits))] {
		reasons = append(reasons, w.reason)
		if w.allowance != "" && !slices.Contains(allowances, w.allowance) {
			allowances = append(allowances, w.allowance)
		}
	}
	if len(waits) > most {
		reasons = append(reasons, fmt.Sprintf("and %d more", len(waits)-most))
	}
	event := progress.Event{Stage: stage, Detail: strings.Join(reasons, "; ")}
	if len(allowances) > 0 {
		event.Hint = hint.Hint{Kind: hint.Allow, Allowance: strings.Join(allowances, ",")}
	}
	return event
}

// evictAll evicts what it can, and returns what it must wait for.
func (d *drain) evictAll(ctx context.Context) ([]wait, error) {
	pods := d.remaining(d.PodsOn(d.node))
	if len(pods) == 0 {
		// The cache may lag behind the scheduler, so only the API server can say that the node is empty.
		current, err := listAll(ctx, d.Client, d.sources().pods, "spec.nodeName="+d.node)
		if err != nil {
			return nil, err
		}
		pods = d.remaining(current)
	}
	d.trackLatePods(pods)
	if err := d.deleteNodeIfPodsReturn(ctx, pods); err != nil {
		return nil, err
	}
	if waits, err := d.evictFirst(ctx, pods); err != nil || len(waits) > 0 {
		return waits, err
	}
	return d.evictEach(ctx, pods)
}

// evictEach evicts side by side, so that one slow eviction holds up no other.
// It returns the pods that are held back, and then those that are stopping.
func (d *drain) evictEach(ctx context.Context, pods []*cluster.Pod) ([]wait, error) {
	var tasks errgroup.Group
	tasks.SetLimit(parallelEvictions)
	var postponed, held, stopping []wait
	results := map[*cluster.Pod]*wait{}
	for _, pod := range pods {
		if slices.ContainsFunc(pods, func(other *cluster.Pod) bool { return d.evictionOrder(other) < d.evictionOrder(pod) }) {
			postponed = append(postponed, wait{reason: podName(pod) + " came here despite the cordon"})
			continue
		}
		result := &wait{}
		results[pod] = result
		if !d.Terminating(pod) {
			tasks.Go(func() (err error) {
				*result, err = d.evict(ctx, pod)
				return err
			})
		}
		// Whether a late pod is evicted decides the order of the next.
		if d.late[pod.UID] && tasks.Wait() != nil {
			break
		}
	}
	if err := tasks.Wait(); err != nil {
		return nil, err
	}
	for _, pod := range pods {
		switch result := results[pod]; {
		case result == nil:
		case result.reason == "":
			stopping = append(stopping, wait{reason: podName(pod) + " is stopping"})
		default:
			result.reason = podName(pod) + " " + result.reason
			held = append(held, *result)
		}
	}
	return slices.Concat(postponed, held, stopping), nil
}

// evictionOrder makes pods that came despite the cordon wait for the others. Evicting
// them as they came would keep their budget from ever recovering.
func (d *drain) evictionOrder(pod *cluster.Pod) int {
	switch {
	case !d.late[pod.UID] || d.Terminating(pod):
		return 0
	case cluster.PodReady(pod):
		return 1
	default:
		return 2
	}
}

// remaining returns the pods that the node must be rid of, in order of name.
func (d *drain) remaining(pods []*cluster.Pod) []*cluster.Pod {
	down := d.nodeIsDown()
	pods = slices.DeleteFunc(toEvict(pods), func(pod *cluster.Pod) bool {
		// With no kubelet to confirm it, a pod would stay Terminating for ever.
		overdue := down && pod.DeletionTimestamp != nil && time.Now().After(pod.DeletionTimestamp.Time)
		return overdue || pod.NodeName != d.node || d.isReturnedAgent(pod)
	})
	slices.SortFunc(pods, func(a, b *cluster.Pod) int { return cmp.Compare(podName(a), podName(b)) })
	return pods
}

// isReturnedAgent reports an agent that its operator has bound to the node again, as it would after every
// eviction. It ends with the node as a DaemonSet's pod does, unless a budget says that it is still needed.
func (d *drain) isReturnedAgent(pod *cluster.Pod) bool {
	late, seen := d.late[pod.UID]
	returned := d.late != nil && (late || !seen)
	return returned && cluster.NodeAgent(pod) && !slices.ContainsFunc(cluster.Covering(d.budgets.all(), pod), isExhausted)
}

func (d *drain) nodeIsDown() bool {
	node := d.nodes.get(d.node)
	return node == nil || !cluster.NodeReady(node)
}

// attached names the volumes that are still attached for pods that have left.
func (d *drain) attached() []wait {
	if d.nodeIsDown() {
		return nil
	}
	inUse := map[string]bool{}
	for _, pod := range d.PodsOn(d.node) {
		if cluster.MustEvict(pod) || cluster.PodFinished(pod) {
			continue
		}
		for _, volume := range pod.Spec.Volumes {
			name := pod.Name + "-" + volume.Name // That of an ephemeral volume's claim.
			if volume.PersistentVolumeClaim != nil {
				name = volume.PersistentVolumeClaim.ClaimName
			}
			if claim := d.claims.get(pod.Namespace + "/" + name); claim != nil {
				inUse[claim.Spec.VolumeName] = true
			}
		}
	}
	var waits []wait
	for _, attachment := range d.attachments.with(byNode, d.node) {
		if volume := ptr.Deref(attachment.Spec.Source.PersistentVolumeName, ""); volume != "" && !inUse[volume] {
			waits = append(waits, wait{reason: "volume " + volume + " is still attached"})
		}
	}
	slices.SortFunc(waits, func(a, b wait) int { return cmp.Compare(a.reason, b.reason) })
	return waits
}

func podName(pod *cluster.Pod) string { return pod.Namespace + "/" + pod.Name }

// toEvict filters pods, in place, down to those that a drain must evict.
func toEvict(pods []*cluster.Pod) []*cluster.Pod {
	return slices.DeleteFunc(pods, func(pod *cluster.Pod) bool { return !cluster.MustEvict(pod) })
}
