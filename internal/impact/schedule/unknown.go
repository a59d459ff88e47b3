package schedule

import corev1 "k8s.io/api/core/v1"

// UnknownKind is a kind of constraint that the simulation does not cover.
type UnknownKind string

// Each value completes the sentence "the pod has ...".
const (
	OtherScheduler  UnknownKind = "another scheduler"
	ResourceClaim   UnknownKind = "a resource claim"
	SchedulingGate  UnknownKind = "a scheduling gate"
	UnboundClaim    UnknownKind = "a volume that is yet to be made"
	InlineDisk      UnknownKind = "a disk that is attached without a claim"
	InvalidSelector UnknownKind = "a label selector that is not valid"
)

// Unknown is something about a pod that the simulation cannot judge.
type Unknown struct {
	Kind UnknownKind
	// Name is that of the scheduler, claim, gate or volume.
	Name string
}

// Unknowns returns what may keep a pod off a node that it is said to fit.
func (p *Pod) Unknowns() []Unknown {
	var unknowns []Unknown
	spec := p.Object.Spec
	if spec.SchedulerName != "" && spec.SchedulerName != corev1.DefaultSchedulerName {
		unknowns = append(unknowns, Unknown{OtherScheduler, spec.SchedulerName})
	}
	for _, claim := range spec.ResourceClaims {
		unknowns = append(unknowns, Unknown{ResourceClaim, claim.Name})
	}
	for _, gate := range spec.SchedulingGates {
		unknowns = append(unknowns, Unknown{SchedulingGate, gate.Name})
	}
	for _, m := range p.mounts {
		if m.volume == nil && !m.missing {
			unknowns = append(unknowns, Unknown{UnboundClaim, m.claim})
		}
	}
	for _, v := range spec.Volumes {
		if v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil || v.Cinder != nil ||
			v.VsphereVolume != nil || v.PortworxVolume != nil || v.ISCSI != nil || v.RBD != nil {
			unknowns = append(unknowns, Unknown{InlineDisk, v.Name})
		}
	}
	if p.rules.invalid {
		unknowns = append(unknowns, Unknown{Kind: InvalidSelector})
	}
	return unknowns
}
