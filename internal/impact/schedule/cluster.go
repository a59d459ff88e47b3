package schedule

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/poolwright/poolwright/internal/cluster"
)

// Objects are what a cluster is built from.
type Objects struct {
	Nodes      []*corev1.Node
	Pods       []*cluster.Pod
	DaemonSets []*appsv1.DaemonSet
	Claims     []*corev1.PersistentVolumeClaim
	Volumes    []*corev1.PersistentVolume
	Namespaces []*corev1.Namespace
	CSINodes   []*storagev1.CSINode
	// Idle are pods that do not exist, and that are only ever asked whether they match.
	Idle []*cluster.Pod
	// Next, if set, returns a running pod's replacement, and Admit a new DaemonSet pod as it is once admitted.
	// Each returns the same pod if nothing differs.
	Next, Admit func(*cluster.Pod) *cluster.Pod
}

// Cluster is a set of nodes and the pods placed on them.
type Cluster struct {
	// slots is indexed as every nodeSet is. A removed node leaves a nil.
	slots     []*Node
	freeSlots []int
	byName    map[string]*Node
	// open holds the nodes that may take more pods: all but those that Close was called on.
	open  nodeSet
	added int

	pods, idle []*Pod
	daemons    []daemon
	// levels is sorted with the lowest priority first.
	levels []*priorityLevel

	resources      resources
	storage        storage
	groups         podGroups
	rules          map[string]*rules
	lastPlainRules *rules

	// These are made on first use, and kept current from then on.
	topologies map[string]*topology
	filters    map[string]*filter
	scopes     map[spreadScopeKey]*spreadScope
	// prepared holds the rules whose counters have been made, for ForgetCounters.
	prepared []*rules

	search search
	// saved is nil until Save is called.
	saved *savedState
}

// New returns a cluster with each bound pod on its node. Finished pods are left out.
func New(objects Objects) *Cluster {
	c := &Cluster{
		byName:     make(map[string]*Node, len(objects.Nodes)),
		resources:  newResources(),
		storage:    newStorage(objects),
		groups:     newPodGroups(objects.Namespaces),
		rules:      map[string]*rules{},
		topologies: map[string]*topology{},
		filters:    map[string]*filter{},
		scopes:     map[spreadScopeKey]*spreadScope{},
	}
	c.pods = make([]*Pod, 0, len(objects.Pods))
	var previous *Pod
	for _, pod := range objects.Pods {
		if cluster.PodFinished(pod) {
			continue
		}
		var p *Pod
		if previous != nil && cluster.ScheduledAlike(pod, previous.Object) {
			p = c.newReplica(pod, previous.compiled)
		} else {
			p = c.newPod(pod)
			p.replicas = c.groups.replicasOf(pod)
		}
		c.addNext(p, objects.Next)
		c.pods, previous = append(c.pods, p), p
	}
	for _, pod := range objects.Idle {
		c.idle = append(c.idle, c.newPod(pod))
	}
	for _, set := range objects.DaemonSets {
		if set.DeletionTimestamp == nil && set.Spec.Template.Spec.NodeName == "" {
			pod := daemonPod(set)
			if objects.Admit != nil {
				pod = objects.Admit(pod)
			}
			c.daemons = append(c.daemons, daemon{set: set, pod: c.newPod(pod)})
		}
	}

	// Nodes and groups come after all the pods, since they need every resource and selector that pods use.
	for _, node := range objects.Nodes {
		c.insert(node, c.storage.limits[node.Name])
	}
	for _, d := range c.daemons {
		d.pod.groups = c.groups.of(d.pod)
	}
	for i, p := range c.pods {
		if i == 0 || p.compiled != c.pods[i-1].compiled {
			p.groups = c.groups.of(p)
		}
		p.joinGroups()
		if n := c.byName[p.Object.NodeName]; n != nil {
			c.Place(p, n)
		}
	}
	// No pod is compiled after this.
	c.rules, c.resources.lastOfSize, c.groups.byTerms, c.groups.byOwner = nil, nil, nil, nil
	c.storage.claims, c.storage.volumes, c.storage.disks = nil, nil, nil
	return c
}

// Pods returns the pods that New kept, in their order. The slice must not be modified.
func (c *Cluster) Pods() []*Pod { return c.pods }

// Place puts a pod on a node, whether or not it fits.
func (c *Cluster) Place(p *Pod, n *Node) {
	c.Unplace(p)
	p.node = n
	n.pods = append(n.pods, p)
	c.account(p, 1)
}

// Unplace undoes Place. It does nothing to a pod that is on no node.
func (c *Cluster) Unplace(p *Pod) {
	c.saved.keep(p)
	if p.node == nil {
		return
	}
	c.account(p, -1)
	i := slices.Index(p.node.pods, p)
	p.node.pods = slices.Delete(p.node.pods, i, i+1)
	p.node = nil
}

// Evict unplaces a pod and turns it into the replacement that its controller
// would make: as Objects.Next gives it, not terminating, and with new ephemeral volumes.
func (c *Cluster) Evict(p *Pod) {
	c.Unplace(p)
	c.becomeNext(p)
	p.terminating, p.resizing, p.started = false, nil, notStarted
	p.mounts = replacementMounts(p.mounts)
}

// account adds a placed pod to every count, or with a sign of -1 takes it out.
func (c *Cluster) account(p *Pod, sign int) {
	n := p.node
	p.allocated().addTo(n.free, -sign)
	if p.endsWithNode {
		p.allocated().addTo(n.freeWhenDrained, -sign)
	} else {
		p.level.count(n, sign)
	}
	n.nonZero.cpu += int64(sign) * p.nonZero.cpu
	n.nonZero.memory += int64(sign) * p.nonZero.memory
	n.countPorts(p.ports, sign)
	n.countMounts(p.mounts, sign)
	for _, g := range p.groups {
		g.count(p, sign)
	}
	if p.replicas != nil {
		p.replicas.count(p, sign)
	}
	c.search.changed(n)
}
