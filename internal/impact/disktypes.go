package impact

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/utils/ptr"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/schedule"
	"github.com/poolwright/poolwright/internal/lists"
)

// checkDiskTypes reports the pods that may land on a machine which cannot attach their type of disk. The scheduler
// does not know, so such a pod is bound and never starts, however much room other nodes have.
func (c *check) checkDiskTypes() {
	var disks *diskIndex
	for _, p := range c.recreated {
		if len(p.group.DiskTypes.Unsupported) == 0 || p.unschedulable || len(p.Object.Spec.Volumes) == 0 {
			continue
		}
		if disks == nil {
			disks = newDiskIndex(c.snapshot)
		}
		for _, volume := range p.Object.Spec.Volumes {
			possible := disks.typesOf(p, volume)
			if p.group.DiskTypes.MayRefuse(possible) && c.checkDiskType(p, possible) {
				break
			}
		}
	}
}

// checkDiskType takes the types that one of a pod's disks may have, and reports whether it added a finding.
func (c *check) checkDiskType(p *affectedPod, possible []string) bool {
	refused := func(node *schedule.Node) []string {
		unsupported := p.group.DiskTypes.Unsupported[machineType(node.Object)]
		return lists.Filter(possible, func(diskType string) bool { return slices.Contains(unsupported, diskType) })
	}
	mayRefuse := func(node *schedule.Node) bool { return len(refused(node)) > 0 }

	// own and others are the new nodes that it matches, in its own group and elsewhere.
	var own, others []*schedule.Node
	for _, g := range c.groups {
		for typeIndex := range g.templatesByType {
			nodes := lists.Filter(g.emptyNodesOf(typeIndex), func(node *schedule.Node) bool { return c.sim.Matches(p.Pod, node) })
			if g == p.group {
				own = append(own, nodes...)
			} else if g.launchCount > 0 {
				others = append(others, nodes...)
			}
		}
	}
	// Its own group's new nodes are the emptiest, so it goes there if it can.
	candidates := own
	if len(own) == 0 || p.group.launchCount < len(p.group.removed) {
		candidates = slices.Concat(own, others)
		if node := c.sim.FirstMatch(p.Pod, mayRefuse); node != nil {
			candidates = append(candidates, node)
		}
	} else if !slices.ContainsFunc(own, mayRefuse) {
		candidates = others
	}
	i := slices.IndexFunc(candidates, mayRefuse)
	if i < 0 {
		return false
	}
	node, name := candidates[i], machineType(candidates[i].Object)
	takes := func(node *schedule.Node) bool { return !mayRefuse(node) }
	hasOtherPlace := slices.ContainsFunc(slices.Concat(own, others), takes) || c.sim.MatchesAny(p.Pod, takes)

	lacking := strings.Join(refused(node), " or ")
	const fix = "keep it on machine types that take its disk, or move its data to a type of disk that the new ones take"
	switch {
	case len(refused(node)) < len(possible):
		p.report(v1.NotSimulated, "has a disk of unknown type, and "+name+" cannot attach "+lacking, "check the disk's type; if so, "+fix)
	case slices.Contains(own, node) || !hasOtherPlace:
		p.report(v1.Unschedulable, "has a "+lacking+" disk, which "+name+" cannot attach", fix)
	default:
		p.report(v1.NotSimulated, "may land on "+name+", which cannot attach its "+lacking+" disk", fix)
	}
	return true
}

// diskIndex finds what a pod's volumes are.
type diskIndex struct {
	claims  map[types.NamespacedName]*corev1.PersistentVolumeClaim
	volumes map[string]*corev1.PersistentVolume
	classes map[string]*storagev1.StorageClass
	// defaultClass is "" if there is none.
	defaultClass string
}

func newDiskIndex(s *cluster.Snapshot) *diskIndex {
	d := &diskIndex{
		claims:  map[types.NamespacedName]*corev1.PersistentVolumeClaim{},
		volumes: map[string]*corev1.PersistentVolume{}, classes: map[string]*storagev1.StorageClass{},
		defaultClass: s.DefaultStorageClass(),
	}
	for _, claim := range s.Claims {
		d.claims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = claim
	}
	for _, volume := range s.Volumes {
		d.volumes[volume.Name] = volume
	}
	for _, class := range s.StorageClasses {
		d.classes[class.Name] = class
	}
	return d
}

// typesOf returns the types that a pod's disk may have. It returns none for another kind of
// volume, and none for a disk like one that the pod's present node holds and should not take either.
func (d *diskIndex) typesOf(p *affectedPod, volume corev1.Volume) []string {
	known := p.group.DiskTypes
	unsupported, onKnownNode := known.Unsupported[machineType(p.from)]
	var possible []string
	switch {
	case volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil:
		template := volume.Ephemeral.VolumeClaimTemplate
		class := d.classOf(template.Annotations, template.Spec)
		possible = d.typeOfClass(known, class)
		present := d.claim(p, ephemeral.VolumeClaimName(p.Original.ToV1(), &volume))
		if present != nil && d.classOf(present.Annotations, present.Spec) != class {
			return possible // The default has changed since the pod was made.
		}
	case volume.PersistentVolumeClaim != nil:
		claim := d.claim(p, volume.PersistentVolumeClaim.ClaimName)
		if claim == nil {
			return nil
		}
		if claim.Spec.VolumeName == "" {
			return d.typeOfClass(known, d.classOf(claim.Annotations, claim.Spec))
		}
		bound := d.volumes[claim.Spec.VolumeName]
		if bound == nil || (bound.Spec.GCEPersistentDisk == nil && (bound.Spec.CSI == nil || bound.Spec.CSI.Driver != known.Driver)) {
			return nil
		}
		possible = d.typeOfClass(known, bound.Spec.StorageClassName)
		if possible == nil && onKnownNode {
			possible = known.Common // It is attached now, which narrows these down.
		}
	}
	return lists.Filter(possible, func(diskType string) bool { return !slices.Contains(unsupported, diskType) })
}

func (d *diskIndex) claim(p *affectedPod, name string) *corev1.PersistentVolumeClaim {
	return d.claims[types.NamespacedName{Namespace: p.Object.Namespace, Name: name}]
}

// classOf returns the class from which a claim's volume is provisioned. A claim that names "" has none.
func (d *diskIndex) classOf(annotations map[string]string, spec corev1.PersistentVolumeClaimSpec) string {
	if class, named := annotations[corev1.BetaStorageClassAnnotation]; named {
		return class
	}
	return ptr.Deref(spec.StorageClassName, d.defaultClass)
}

// typeOfClass returns the one type of a class's disks, or nil if the class does not tell.
func (d *diskIndex) typeOfClass(known cluster.DiskTypes, name string) []string {
	class := d.classes[name]
	if class == nil || !slices.Contains(known.Provisioners, class.Provisioner) {
		return nil
	}
	diskType := known.Default
	if named, ok := class.Parameters[cluster.DiskTypeParameter]; ok {
		diskType = strings.ToLower(named)
	}
	if !slices.Contains(known.Known, diskType) {
		return nil
	}
	return []string{diskType}
}
