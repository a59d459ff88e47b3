// Package rollout brings a held pool to its size with no outdated member,
// draining each node that goes. One loop serves a roll, a shrink, and the
// emptying of a pool, on any backend.
//
// Each pass works out its next move from what the cloud and the cluster say
// now. That is why it can be killed and run again, and why it takes an
// autoscaler's work or a lost machine in its stride.
package rollout

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/poll"
	"github.com/poolwright/poolwright/internal/progress"
)

// Job is one pool's rollout. The pool must be held.
type Job struct {
	Pool    backend.Pool
	Cluster Cluster
	// Size and Floor give the count to end with.
	Size  v1.Size
	Floor int
	// Settings has its defaults.
	Settings v1.Rollout
	// Replace picks the members to replace. If it is nil, none is.
	Replace func(backend.Member) bool
	// Shapes are the nodes that the pool launches.
	Shapes []corev1.Node
	// MakeRoom, if set, is asked for a node in another pool when pods have
	// nowhere to go. It returns once one whose shape helps is Ready, or false.
	MakeRoom func(ctx context.Context, helps func(shapes []corev1.Node) bool) (bool, error)
	Progress progress.Sink
	// Poll is the longest pause between two looks at the cloud.
	Poll time.Duration
}

// Cluster is all that a rollout sees of Kubernetes. Drain and Restore are
// called concurrently, for different members.
type Cluster interface {
	// Changed returns a channel that is closed when a node next changes.
	Changed() <-chan struct{}
	// Node returns a member's node. It is zero if the member has not joined.
	Node(member backend.Member) Node
	// Prepare steers pods away from the members that are going, and keeps an
	// autoscaler from removing those that are to take the pods.
	Prepare(ctx context.Context, going, staying []backend.Member) error
	// Misfit returns "" if the pods of all the members that go fit on the other
	// Ready nodes, and on up to spare new nodes of the given shapes. Otherwise
	// it says which pod does not, and why.
	Misfit(going []backend.Member, shapes []corev1.Node, spare int) string
	// Drain empties a member's node, and tells what it is waiting for.
	Drain(ctx context.Context, member backend.Member, report func(stage, detail string)) error
	// Restore lets a node whose drain was given up take pods again.
	Restore(ctx context.Context, member backend.Member) error
}

// Node is a member as the cluster knows it.
type Node struct {
	Name  string
	Ready bool
	// Settling says that some of its DaemonSet pods are not Ready. They may yet
	// lift a start-up taint, or offer a device.
	Settling bool
	// Shunned says that we steer pods away from it, and Draining that we have cordoned it.
	Shunned, Draining bool
	// Pods is how many would have to move. Pinned says that one may not be evicted.
	Pods   int
	Pinned bool
	// Own says that this process runs on it, and so ends with its drain.
	Own bool
}

// ErrNeverReady means that not one new node became Ready. The pool has lost no
// node that it could keep, and there is nothing to go on with.
var ErrNeverReady = errors.New("no new node became Ready")

// run is a job under way. It holds only what a rerun can do without.
type run struct {
	Job
	drains *drains
	// ended holds the members that we removed, which a stale read may still list.
	ended map[string]bool
	// launched holds when each member was first seen, or zero if it ran before the job began.
	launched map[string]time.Time
	// seenReady holds the new members that have been Ready.
	seenReady map[string]bool
	// good is an outdated member that was Ready, to go back to.
	good backend.Member
	// replacing is set once an outdated member has been seen.
	replacing bool
	// surge and unavailable are the window. extra is surge beyond it, for
	// pods that need a zone in which no new node has landed yet.
	surge, unavailable, extra int
	started, progressed       time.Time
	// lastResize is the count that was seen, and the count and surge asked for.
	lastResize [3]int
	// misfits holds, by member, why its pods did not fit when last tried.
	misfits map[string]string
	// obstacle is why the last pass could start no drain.
	obstacle string
	failures failureWatch
	balance  balance
}

// Run returns once the pool is as the job wants it. After an error, the nodes
// that were being drained take pods again and the hold stays.
func Run(ctx context.Context, job Job) error {
	r := &run{Job: job, ended: map[string]bool{}, launched: map[string]time.Time{}, seenReady: map[string]bool{}, misfits: map[string]string{}, started: time.Now(), progressed: time.Now()}
	r.drains, r.balance = newDrains(&r.Job), balance{zones: map[string]bool{}, found: map[string]bool{}, misplaced: map[string]bool{}}
	err := r.loop(ctx)
	return errors.Join(err, r.drains.stop(ctx))
}

func (r *run) loop(ctx context.Context) error {
	backoff := poll.Backoff{Longest: r.Poll}
	for {
		changed, began := r.Cluster.Changed(), time.Now()
		outcome, err := r.pass(ctx)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil || outcome == finished:
			return err
		case outcome == acted:
			backoff.Reset()
			continue
		}
		select {
		case <-ctx.Done():
		case <-changed:
			// In a large cluster some node is always changing, and each pass calls the cloud.
			time.Sleep(r.Poll/20 - time.Since(began))
		case <-r.drains.finished:
		case <-time.After(backoff.Next()):
		}
	}
}

type outcome int

const (
	waiting outcome = iota
	acted
	finished
)

// pass looks afresh, and makes one move.
func (r *run) pass(ctx context.Context) (outcome, error) {
	v, err := r.look(ctx)
	if err != nil {
		return waiting, err
	}
	going, kept := r.sort(v)
	if err := r.Cluster.Prepare(ctx, going, kept); err != nil {
		return waiting, err
	}
	if count, surge, differs := r.size(v); differs {
		// A request that changed nothing last time must not keep the loop from its timeouts.
		request := [3]int{v.desired, count, surge}
		if err := r.Pool.Resize(ctx, count, surge); err != nil || request != r.lastResize {
			r.lastResize = request
			return acted, err
		}
	}
	if member, ok, err := r.drains.next(v.staying); err != nil {
		return waiting, err
	} else if ok {
		return acted, r.remove(ctx, v, member)
	}
	if v.settled() && r.drains.count() == 0 {
		return finished, nil
	}
	stuck := r.startDrains(ctx, v)
	r.report(ctx, v)
	if r.drains.count() > 0 {
		r.progressed = time.Now()
		return waiting, nil
	}
	// A plugin that never starts must not keep room from being made.
	settling := v.settling() && time.Since(r.progressed) < r.Settings.ReadyTimeout.Duration/2
	if stuck != nil && !v.launching() && !settling {
		if grew, err := r.makeRoom(ctx, v, *stuck); grew || err != nil {
			r.progressed = time.Now()
			return acted, err
		}
	}
	if time.Since(r.progressed) > r.Settings.ReadyTimeout.Duration {
		return waiting, r.giveUp(ctx, v)
	}
	return waiting, nil
}

// remove ends a drained member, and lowers the count if it is not needed again.
func (r *run) remove(ctx context.Context, v view, member backend.Member) error {
	needed := v.target
	if v.target > 0 {
		needed += min(r.surge, len(backend.Filter(v.old, func(m backend.Member) bool { return m.ID != member.ID })))
	}
	r.progressed = time.Now()
	return r.end(ctx, member, v.desired <= needed)
}

func (r *run) end(ctx context.Context, member backend.Member, replace bool) error {
	if err := r.Pool.Remove(ctx, member, replace); err != nil {
		return err
	}
	r.ended[member.ID], r.lastResize = true, [3]int{}
	r.drains.forget(member, "terminated")
	return nil
}
