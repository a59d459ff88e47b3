package rollout

import (
	"cmp"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/redact"
)

// NodeEvent is a step in the life of one of a job's nodes.
type NodeEvent struct {
	Reason Reason
	// Node has no name if the instance has not joined.
	Node Node
	// Surplus says that it is drained because the pool has too many, and not to be replaced or with its pool.
	Surplus bool
	// Cause explains a failure. It is an error's redact.Summary.
	Cause string
}

// Reason says which step. Users see it on Kubernetes events, and may select by it.
type Reason string

// The reasons.
const (
	DrainStarted Reason = "DrainStarted"
	Drained      Reason = "Drained"
	DrainFailed  Reason = "DrainFailed"
	Uncordoned   Reason = "Uncordoned"
	Terminating  Reason = "Terminating"
	CanaryPassed Reason = "CanaryPassed"
	CanaryFailed Reason = "CanaryFailed"
	// NewNodeFailed is CanaryFailed for a gate that fails later, or in a cloud's roll.
	NewNodeFailed Reason = "NewNodeFailed"
	// GoingBack says that a new node is to go, since its rollout is being taken back.
	GoingBack Reason = "GoingBack"
	// ReplacedByCloud says that an old instance of a cloud's roll has gone.
	ReplacedByCloud Reason = "ReplacedByCloud"
)

func (j *Job) notify(event NodeEvent) {
	if j.OnNode != nil {
		j.OnNode(event)
	}
}

// notifyFailure tells of the new node that a failure names, or else of the canary.
func (r *run) notifyFailure(failure *Failure) {
	if !failure.NewNodesAtFault {
		return
	}
	event := NodeEvent{Reason: CanaryFailed, Cause: redact.Summary(failure)}
	if r.canary.passed || r.Record.CloudRoll != nil {
		event.Reason = NewNodeFailed
	}
	if node := r.Cluster.Cache().Node(cmp.Or(failure.Node, r.canary.node)); node != nil {
		event.Node = Node{Name: node.Name, UID: node.UID}
		r.notify(event)
	}
}

// notifyReplaced tells of those of a cloud roll's old instances that have gone, and returns the rest.
func (r *run) notifyReplaced(old []backend.Instance, v view) []backend.Instance {
	left := lists.Filter(old, func(i backend.Instance) bool {
		return backend.Contains(v.active, i.ID) && !backend.Contains(v.new, i.ID)
	})
	for range len(old) - len(left) {
		r.notify(NodeEvent{Reason: ReplacedByCloud})
	}
	return left
}
