package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/health"
	"github.com/poolwright/poolwright/internal/progress"
)

// newNodes follows the instances that the rollout has launched, by ID.
type newNodes map[string]*newNode

type newNode struct {
	wasUsable bool
	// unusableSince is zero while it is usable.
	unusableSince time.Time
	// failure is set once it has been unusable for too long. It is then replaced.
	failure *health.Problem
}

func (n newNodes) failed(instance backend.Instance) bool {
	return n[instance.ID] != nil && n[instance.ID].failure != nil
}

// usable is the gate for one new instance.
func (r *run) usable(instance backend.Instance, node Node) health.Result {
	wait := func(subject, reason string) health.Result {
		return health.Result{State: health.Wait, Problem: health.Problem{Node: subject, Reason: reason, NewNodesAtFault: true}}
	}
	switch object := r.Cluster.Cache().Node(node.Name); {
	case node.Name == "":
		return wait(instance.ID, "was launched but never joined the cluster (check its image, bootstrap, instance profile and network)")
	case !node.Ready:
		return wait(fmt.Sprintf("%s (%s)", node.Name, instance.ID), "is not Ready")
	case object == nil:
		return health.Result{}
	default:
		return r.monitor.Usable(object)
	}
}

func (r *run) trackNewNodes(v view, firstPass bool) {
	for id, n := range r.newNodes {
		if n.failure == nil && !backend.Contains(v.new, id) {
			delete(r.newNodes, id)
			if n.wasUsable {
				r.lastProgress = time.Now() // The cloud took it back, and its replacement gets the full time.
			}
		}
	}
	for _, instance := range v.new {
		n := cmp.Or(r.newNodes[instance.ID], &newNode{})
		r.newNodes[instance.ID] = n
		node, gate := v.nodes[instance.ID], v.usable[instance.ID]
		switch {
		case r.drains.has(instance):
		case gate.Passed():
			if !n.wasUsable {
				r.lastProgress = time.Now()
				r.monitor.NodeAdded()
				clear(r.noFit)
			}
			if !n.wasUsable && !firstPass {
				r.Progress.Send(progress.Event{Node: instance.ID, Stage: "ready", Detail: node.Name, Status: progress.Done})
			}
			n.wasUsable, n.unusableSince = true, time.Time{}
		case node.Reclaimed || (n.wasUsable && instance.State != backend.Running):
			// The cloud is taking it back, and may recreate it under the same name.
			if n.wasUsable {
				r.lastProgress = time.Now()
			}
			*n = newNode{}
		default:
			r.trackUnusable(n, instance, node, gate)
		}
	}
}

func (r *run) trackUnusable(n *newNode, instance backend.Instance, node Node, gate health.Result) {
	limit, detail := r.Settings.ReadyTimeout.Duration, gate.String()
	if n.wasUsable {
		limit /= 2 // Long enough for a restart, and for the cloud to show that it has reclaimed the machine.
	}
	if node.Name == "" {
		detail = "waiting for its node to join"
	}
	r.Progress.Send(progress.Event{Node: instance.ID, Stage: "starting", Detail: detail})
	if n.unusableSince.IsZero() {
		n.unusableSince = time.Now()
	}
	if time.Since(n.unusableSince) > limit {
		n.failure = &gate.Problem
		r.Progress.Send(progress.Event{Node: instance.ID, Stage: "not usable", Detail: gate.String(), Status: progress.Failed})
	}
}

// gate fails if more than a quarter of the new nodes have failed. Fewer are taken for bad luck.
func (n newNodes) gate() health.Result {
	var failures []health.Problem
	for _, id := range slices.Sorted(maps.Keys(n)) {
		switch failure := n[id].failure; {
		case failure == nil:
		case !failure.NewNodesAtFault:
			return health.Result{State: health.Fail, Problem: *failure} // Its replacement would fare no better.
		default:
			failures = append(failures, *failure)
		}
	}
	if 4*len(failures) <= len(n) {
		return health.Result{}
	}
	problem := failures[0]
	problem.Reason += fmt.Sprintf("; %d of %d new nodes are not usable", len(failures), len(n))
	return health.Result{State: health.Fail, Problem: problem}
}

// awaited reports whether a new node is not usable, and still has time to be.
func (n newNodes) awaited() bool {
	for _, node := range n {
		if node.failure == nil && !node.unusableSince.IsZero() {
			return true
		}
	}
	return false
}
