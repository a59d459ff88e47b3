package gke

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/rollout/checkpoint"
)

// The statuses of a pool that we act on.
const (
	statusProvisioning = "PROVISIONING"
	statusReconciling  = "RECONCILING"
	statusStopping     = "STOPPING"
	statusError        = "ERROR"
)

// nodePool is a live pool. It is the Native of an Observed.
type nodePool struct {
	address
	poolStatus
	parent *cluster
	raw    object
	// labels are all of the pool's, our own among them.
	labels map[string]string
	// taints are all of the pool's, GKE's own among them.
	taints   []v1.Taint
	metadata metadata
	// pool has the settings in the file's terms, but neither name nor size.
	pool   *v1.WorkerPool
	groups []zoneGroup
	// predecessors are the pools that this one replaces, and successors those that replace it. Only List sets them.
	predecessors, successors []*nodePool
}

// poolStatus holds the fields of a NodePool that are not decoded into the spec.
type poolStatus struct {
	Etag, Status, StatusMessage string
	Conditions                  []struct{ Message string }
	InstanceGroupURLs           []string
	InitialNodeCount            int
	Autoscaling                 autoscaling
	AutopilotConfig             v1.Feature
	UpdateInfo                  struct{ BlueGreenInfo blueGreenInfo }
}

func newNodePool(c *cluster, raw object) (*nodePool, error) {
	p := &nodePool{address: address{c.Name, raw.text("name")}, parent: c, raw: raw}
	spec, err := decode(raw)
	err = cmp.Or(err, convert(raw, &p.poolStatus))
	if err == nil {
		p.labels = maps.Clone(spec.Labels)
		p.metadata, err = readMetadata(p.labels, p.name)
	}
	if err != nil {
		return nil, fmt.Errorf("the node pool %s of %s cannot be read: %w", p.name, c.Name, err)
	}
	spec.Cluster, spec.CloudName, spec.Owner = c.Name, p.name, p.metadata.owner
	spec.GKE.Project, spec.GKE.Location = c.place.Account, c.place.Location
	p.pool = v1.NewWorkerPool(p.metadata.pool, spec)
	p.pool.Default()
	c.applyDefaults(&p.pool.Spec)
	fillIn(&p.pool.Spec.GKE.NetworkConfig.EnablePrivateNodes, new(c.privateNodes()))
	p.taints = slices.Clone(p.pool.Spec.Taints)
	dropAdded(&p.pool.Spec)
	return p, nil
}

func (p *nodePool) zones() []string { return p.pool.Spec.Zones }

// uid is the one in the mark. An unmarked pool is identified by its instance groups, whose names have a random part.
func (p *nodePool) uid() string {
	if p.metadata.marked() {
		return p.metadata.uid
	}
	return backend.Digest(append([]string{p.cluster, p.name}, lists.Sorted(p.InstanceGroupURLs)...)...)
}

// statusMessage returns what GKE says is wrong with the pool, or "".
func (p *nodePool) statusMessage() string {
	var messages []string
	for _, condition := range p.Conditions {
		messages = append(messages, condition.Message)
	}
	return withoutMetadata(cmp.Or(strings.Join(messages, "; "), p.StatusMessage), p.pool)
}

// steadyAutoscaling returns how the pool is scaled outside a rollout. During one, the checkpoint has that.
func (p *nodePool) steadyAutoscaling() (autoscaler, backend.Bounds) {
	switch {
	case p.metadata.checkpoint != nil:
		return p.metadata.checkpoint.autoscaler, p.metadata.checkpoint.Bounds
	case p.metadata.deferredScaling.Enabled:
		return p.metadata.deferredScaling.autoscaler, p.metadata.deferredScaling.bounds
	case p.Autoscaling.Enabled:
		return p.Autoscaling.autoscaler, p.Autoscaling.bounds(len(p.zones()))
	default:
		return autoscaler{}, backend.Bounds{Min: p.desiredCount(), Max: p.desiredCount()}
	}
}

// count returns the pool's size without a rollout's surge.
func (p *nodePool) count() int {
	c := p.metadata.checkpoint.forRollout()
	count := c.WithoutSurge(p.desiredCount())
	if c.Marked() {
		return max(count, c.Count) // A run may have been cut off between deleting an instance and replacing it.
	}
	return count
}

// rolling reports whether GKE is at work on a roll that Poolwright asked for. A pool that is
// being emptied may still have a pending roll, but is busy only with its checkpoint.
func (p *nodePool) rolling() bool {
	retiring := p.metadata.checkpoint.forRollout().In(checkpoint.Retiring)
	return p.Status == statusReconciling && p.metadata.pendingRoll.update != "" && !retiring
}

// observed returns the pool in the terms of its document, which is nil if there is none.
func (p *nodePool) observed(doc *v1.WorkerPool) backend.Observed {
	pool, count := p.pool.DeepCopy(), p.count()
	scaler, bounds := p.steadyAutoscaling()
	pool.Spec.GKE.LocationPolicy = scaler.LocationPolicy
	pool.Spec.Size = v1.Size{Min: int32(bounds.Min), Max: new(int32(bounds.Max)), Desired: new(int32(count)), Autoscaling: &scaler.Enabled}
	if doc != nil {
		pool.Name = doc.Name
		if !scaler.Enabled && !*doc.Spec.Size.Autoscaling {
			// GKE keeps no bounds without an autoscaler, so they cannot differ from the file's.
			pool.Spec.Size.Min, pool.Spec.Size.Max = doc.Spec.Size.Min, doc.Spec.Size.Max
		}
	}
	pool.Default()
	dropSurge(&pool.Spec)
	live := backend.Observed{
		Object: pool, CloudName: p.name, UID: p.uid(), Replaces: p.metadata.lineage.Replaces,
		Count: count, Instances: p.instances(), Checkpoint: p.metadata.checkpoint.forRollout(), CloudRolling: p.rolling(), Native: p,
		EffectiveTaints: p.taints,
	}
	switch {
	case !p.metadata.marked():
		live.Ownership = backend.Unmarked
	case p.Status == statusStopping, p.Status == statusError && p.empty():
		live.Ownership = backend.Deleting
	}
	return live
}
