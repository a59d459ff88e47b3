package impact

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
)

// NodeGroupChange is what a change does to one node group. Pass the groups that do not change too, since
// they may have room to grow.
type NodeGroupChange struct {
	// Name is the object of findings about the group itself, as in "WorkerPool/prod/web".
	Name string
	// Nodes names its present nodes, with those of any group that it replaces.
	Nodes []string
	// CloudName is its name in the cloud, if that is known. OnlyNodes says that the change removes or replaces nodes, and leaves the
	// groups that they are in as they are configured. The check reads neither: they tell which groups an autoscaler may still grow.
	CloudName string
	OnlyNodes bool
	Removal   Removal
	// Relabelled holds, by name, the nodes that stay but whose labels or taints
	// change, as they will be.
	Relabelled map[string]*corev1.Node

	// Templates are the nodes that it will launch, one for each machine type in each zone that sells it, with no name. Their
	// allocatable resources are estimates, and their kubelet version is empty if it is not known.
	Templates []corev1.Node
	Scaling   Scaling
	// NewTemplate says that the group is new, or that what it launches changes.
	NewTemplate bool
	// SameKubelet says that new nodes are configured like the present ones, and SameDisk that their disks are
	// as large. Then a present node's allocatable resources replace the estimate for its machine type.
	SameKubelet, SameDisk bool
	// SameTypes says that the list of machine types does not change. That the cloud may launch a worse type
	// than today's is then not the change's doing, and only warns.
	SameTypes bool
	// RemovedLabels lists the label keys that the group gave its nodes, and no longer will.
	RemovedLabels []string
	// CloudLabels names the labels that its cloud sets.
	CloudLabels cluster.CloudLabels
	// Network is set for a group that launches nodes, if its subnets are known.
	Network cluster.Network
	// DiskTypes covers every machine type that its pods may move to.
	DiskTypes cluster.DiskTypes
	// KeepNameFix, if set, says how the change could be made with the group keeping its name in the cloud.
	KeepNameFix string
}

// Scaling is a group's size after the change.
type Scaling struct {
	// Count is how many nodes it will have, and Max how many it can grow to.
	Count, Max int
	// Bound is the maximum that another tool's group is configured with, or 0. The check does not read it: it
	// becomes Max only where an autoscaler is seen to look after the group.
	Bound int
	// LikeForLike says that each new node has the zone and the machine type of the one that it replaces, and that no others come.
	// Otherwise the cloud spreads them evenly over the zones, and may launch any of the types.
	LikeForLike bool
	// OnlyForPending says that Poolwright's roll cannot grow it ahead of a drain. Its nodes come once pods are Pending.
	OnlyForPending bool
	// SizedToPods is set for a group whose nodes come only as pods need them. The check then reads neither the sizes nor Templates.
	// Former is what such a group could launch before the change. It is set only if pods may get nodes that differ.
	SizedToPods, Former *Provisioner
}

// Removal is the part of a change that takes nodes away.
type Removal struct {
	// Nodes names those of the group's nodes that are drained and removed, in the order in which they are tried.
	Nodes []string
	// Later says that they stay for now, and go whenever the cloud replaces them.
	Later bool
	// RestLater says that the group's other nodes go so, after these have gone now.
	RestLater bool
	// Turn is the group's place, from 1, among those whose nodes are drained one group after another.
	// With 0, the order of the drains is not ours to know, and only the end state is judged.
	Turn int
	// Resumed says that an earlier run began the rollout. One that stopped has taken its marks off the nodes.
	Resumed bool
	// Successor says that new nodes are spread over the zones with no regard to those that they replace.
	Successor bool
	// MaxSurge is how many nodes the group may have beyond its size while they are replaced.
	MaxSurge int
	// DrainTimeout is how long one drain may take, or 0 if that is not limited.
	DrainTimeout time.Duration
	// DeleteUnready says that pods which are not Ready on outdated nodes are deleted past their budgets.
	DeleteUnready bool
	// Tool is nil for Poolwright's own roll. With one, Turn is left 0, and MaxSurge is how many new nodes come before the first goes.
	Tool *Tool
	// CloudDrain is zero unless the cloud drains them.
	CloudDrain CloudDrain
}

func (g NodeGroupChange) changesNodes() bool {
	return g.NewTemplate || g.Scaling.Former != nil || len(g.Removal.Nodes)+len(g.Relabelled) > 0
}
