package schedule

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/poolwright/poolwright/internal/cluster"
)

// volumeLabels pairs each zone or region label of a volume with the current name of that label.
var volumeLabels = [][2]string{
	{corev1.LabelTopologyZone, corev1.LabelTopologyZone},
	{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone},
	{corev1.LabelTopologyRegion, corev1.LabelTopologyRegion},
	{corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
}

type storage struct {
	csiDrivers
	claims  map[types.NamespacedName]*corev1.PersistentVolumeClaim
	volumes map[string]*corev1.PersistentVolume
	disks   map[diskID]*disk
}

// disk is what a driver attaches to a node, once for all the pods that use it.
type disk struct {
	driver string
	users  int
}

type diskID struct{ driver, handle string }

// mount is a pod's use of a claim.
type mount struct {
	claim string
	// volume is nil for a claim that is not bound yet.
	volume                        *corev1.PersistentVolume
	disk                          *disk
	missing, exclusive, ephemeral bool

	// These are left until the pod is first checked.
	prepared             bool
	affinity, zoneLabels *filter
}

func newStorage(objects Objects) storage {
	s := storage{
		csiDrivers: newCSIDrivers(objects),
		claims:     make(map[types.NamespacedName]*corev1.PersistentVolumeClaim, len(objects.Claims)),
		volumes:    make(map[string]*corev1.PersistentVolume, len(objects.Volumes)),
		disks:      map[diskID]*disk{},
	}
	for _, claim := range objects.Claims {
		s.claims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = claim
	}
	for _, volume := range objects.Volumes {
		s.volumes[volume.Name] = volume
	}
	return s
}

func (s *storage) mounts(pod *cluster.Pod) []*mount {
	var mounts []*mount
	for i := range pod.Spec.Volumes {
		v := &pod.Spec.Volumes[i]
		switch {
		case v.PersistentVolumeClaim != nil:
			mounts = append(mounts, s.mount(pod.Namespace, v.PersistentVolumeClaim.ClaimName))
		case v.Ephemeral != nil:
			m := s.mount(pod.Namespace, ephemeral.VolumeClaimName(pod.ToV1(), v))
			// A controller makes the claim, if it has not yet.
			m.ephemeral, m.missing = true, false
			mounts = append(mounts, m)
		}
	}
	return mounts
}

func (s *storage) mount(namespace, name string) *mount {
	claim := s.claims[types.NamespacedName{Namespace: namespace, Name: name}]
	if claim == nil {
		return &mount{claim: name, missing: true, disk: &disk{}}
	}
	m := &mount{claim: name, volume: s.volumes[claim.Spec.VolumeName]}
	m.exclusive = slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod)
	volumeGone := claim.Spec.VolumeName != "" && m.volume == nil
	m.missing = claim.DeletionTimestamp != nil || claim.Status.Phase == corev1.ClaimLost || volumeGone

	id := diskID{handle: namespace + "/" + name}
	switch {
	case m.volume == nil:
		id.driver = claim.Annotations[cluster.ProvisionerAnnotation]
	case m.volume.Spec.CSI != nil:
		id = diskID{m.volume.Spec.CSI.Driver, m.volume.Spec.CSI.VolumeHandle}
	case m.volume.Spec.AWSElasticBlockStore != nil:
		id.driver = cluster.EBSDriver
	case m.volume.Spec.GCEPersistentDisk != nil:
		id.driver = cluster.GCEDriver
	}
	if s.disks[id] == nil {
		s.disks[id] = &disk{driver: id.driver}
	}
	m.disk = s.disks[id]
	return m
}

// replacementMounts returns the mounts of a pod's replacement. An ephemeral volume is
// deleted with its pod, and the same driver makes another.
func replacementMounts(mounts []*mount) []*mount {
	if !slices.ContainsFunc(mounts, func(m *mount) bool { return m.ephemeral }) {
		return mounts
	}
	mounts = slices.Clone(mounts)
	for i, m := range mounts {
		if m.ephemeral {
			mounts[i] = &mount{claim: m.claim, ephemeral: true, disk: &disk{driver: m.disk.driver}}
		}
	}
	return mounts
}

// Volumes returns those that the pod's claims are bound to.
func (p *Pod) Volumes() []*corev1.PersistentVolume {
	var volumes []*corev1.PersistentVolume
	for _, m := range p.mounts {
		if m.volume != nil {
			volumes = append(volumes, m.volume)
		}
	}
	return volumes
}

func (c *Cluster) prepareMount(m *mount) {
	if m.prepared || m.volume == nil {
		return
	}
	m.prepared = true
	m.affinity = c.selectorFilter(volumeAffinity(m.volume))
	required := topologyFromLabels(m.volume)
	if len(required) == 0 {
		return
	}
	key := "volume labels " + fingerprint(allOf(required...))
	m.zoneLabels = c.filters[key]
	if m.zoneLabels == nil {
		m.zoneLabels = c.newFilter(key, c.Nodes(), func(node *corev1.Node) bool { return len(unmetTopology(required, node)) == 0 })
	}
}

func volumeAffinity(volume *corev1.PersistentVolume) *corev1.NodeSelector {
	if volume.Spec.NodeAffinity == nil {
		return nil
	}
	return volume.Spec.NodeAffinity.Required
}

// topologyFromLabels reads a volume's zone and region labels. A volume in several zones joins them with "__".
func topologyFromLabels(volume *corev1.PersistentVolume) []corev1.NodeSelectorRequirement {
	var required []corev1.NodeSelectorRequirement
	for _, names := range volumeLabels {
		if values := strings.Split(volume.Labels[names[0]], "__"); !slices.Contains(values, "") {
			required = append(required, labelIn(names[0], values...))
		}
	}
	return required
}

// unmetTopology returns the zones and regions that a node is not in. As in the scheduler, a node with none
// of those labels passes.
func unmetTopology(required []corev1.NodeSelectorRequirement, node *corev1.Node) []corev1.NodeSelectorRequirement {
	at := map[string]string{}
	for _, names := range volumeLabels {
		if value, ok := node.Labels[names[0]]; ok {
			at[names[0]] = value
		} else if value, ok := node.Labels[names[1]]; ok {
			at[names[0]] = value
		}
	}
	return slices.DeleteFunc(slices.Clone(required), func(requirement corev1.NodeSelectorRequirement) bool {
		return len(at) == 0 || slices.Contains(requirement.Values, at[requirement.Key])
	})
}

// topology returns what a bound volume asks of a node, if that can be said without alternatives.
func (m *mount) topology() []corev1.NodeSelectorRequirement {
	if m.volume == nil {
		return nil
	}
	affinity := volumeAffinity(m.volume)
	switch {
	case affinity == nil:
		return topologyFromLabels(m.volume)
	case len(affinity.NodeSelectorTerms) == 1:
		return affinity.NodeSelectorTerms[0].MatchExpressions
	default:
		return nil
	}
}

func (n *Node) countMounts(mounts []*mount, sign int) {
	for _, m := range mounts {
		m.disk.users += sign
		if _, limited := n.limits[m.disk.driver]; !limited {
			continue
		}
		if n.attached == nil {
			n.attached = map[string]map[*disk]int{}
		}
		if n.attached[m.disk.driver] == nil {
			n.attached[m.disk.driver] = map[*disk]int{}
		}
		addCount(n.attached[m.disk.driver], m.disk, sign)
	}
}

// overLimit reports whether a pod's disks of one driver are more than the node can still attach.
func (n *Node) overLimit(driver string, mounts []*mount) bool {
	limit, limited := n.limits[driver]
	if !limited || len(n.attached[driver])+len(mounts) <= limit {
		return false
	}
	var more []*disk
	for _, m := range mounts {
		if m.disk.driver == driver && n.attached[driver][m.disk] == 0 && !slices.Contains(more, m.disk) {
			more = append(more, m.disk)
		}
	}
	return len(more) > 0 && len(n.attached[driver])+len(more) > limit
}
