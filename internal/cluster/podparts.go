package cluster

import (
	"bytes"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/protobuf"
)

// podParts is an encoded pod, less what Slim drops.
type podParts struct {
	ownMeta, ownSpec, ownStatus []byte
	ownLabels                   bool
	// claimNames are set only with ownLabels, which mark a StatefulSet's pod. Other replicas share their claims.
	claimNames [][]byte
	// rest is only ever compared.
	rest []byte
	// unique says that the parts do not tell all that Slim would make of the pod.
	unique bool

	// volumeNames are those of the volumes in rest.
	volumeNames [][]byte
}

func numbers[Message any](names ...string) (found []protowire.Number) {
	for _, name := range names {
		found = append(found, protobuf.Number[Message](name))
	}
	return found
}

var (
	podMeta   = protobuf.Number[corev1.Pod]("ObjectMeta")
	podSpec   = protobuf.Number[corev1.Pod]("Spec")
	podStatus = protobuf.Number[corev1.Pod]("Status")

	metaOwn           = numbers[metav1.ObjectMeta]("Name", "UID", "ResourceVersion", "CreationTimestamp")
	metaLabels        = protobuf.Number[metav1.ObjectMeta]("Labels")
	metaAnnotations   = protobuf.Number[metav1.ObjectMeta]("Annotations")
	metaManagedFields = protobuf.Number[metav1.ObjectMeta]("ManagedFields")

	specNodeName   = protobuf.Number[corev1.PodSpec]("NodeName")
	specHostname   = protobuf.Number[corev1.PodSpec]("Hostname")
	specContainers = numbers[corev1.PodSpec]("InitContainers", "Containers")
	specVolumes    = protobuf.Number[corev1.PodSpec]("Volumes")
	specAffinity   = protobuf.Number[corev1.PodSpec]("Affinity")

	volumeName       = protobuf.Number[corev1.Volume]("Name")
	volumeSource     = protobuf.Number[corev1.Volume]("VolumeSource")
	sourceProjected  = protobuf.Number[corev1.VolumeSource]("Projected")
	sourceClaim      = protobuf.Number[corev1.VolumeSource]("PersistentVolumeClaim")
	claimName        = protobuf.Number[corev1.PersistentVolumeClaimVolumeSource]("ClaimName")
	containerEnv     = protobuf.Number[corev1.Container]("Env")
	containerMounts  = protobuf.Number[corev1.Container]("VolumeMounts")
	mountName        = protobuf.Number[corev1.VolumeMount]("Name")
	statusOwn        = numbers[corev1.PodStatus]("Conditions", "StartTime")
	statusDropped    = numbers[corev1.PodStatus]("HostIP", "HostIPs", "PodIP", "PodIPs")
	statusContainers = numbers[corev1.PodStatus]("InitContainerStatuses", "ContainerStatuses")
	containerDropped = numbers[corev1.ContainerStatus]("ContainerID", "Image", "ImageID", "VolumeMounts")
	containerState   = protobuf.Number[corev1.ContainerStatus]("State")
	stateWaiting     = protobuf.Number[corev1.ContainerState]("Waiting")
)

// ordinalLabels have another value on each pod of a StatefulSet.
var ordinalLabels = []string{appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel}

// mapKey is the field of a map's entry that holds the key.
const mapKey = 1

func (p *podParts) split(pod []byte) {
	*p = podParts{
		ownMeta: p.ownMeta[:0], ownSpec: p.ownSpec[:0], ownStatus: p.ownStatus[:0], rest: p.rest[:0],
		claimNames: p.claimNames[:0], volumeNames: p.volumeNames[:0],
	}
	p.enter(protobuf.Field{Value: pod}, func(f protobuf.Field) {
		switch f.Number {
		case podMeta:
			p.enter(f, p.splitMeta)
		case podSpec:
			p.enter(f, p.splitSpec)
		case podStatus:
			p.enter(f, p.splitStatus)
		default:
			p.keep(f)
		}
	})
}

// enter sorts the fields of a nested message. The group that it opens and closes keeps them apart from its neighbours'.
func (p *podParts) enter(f protobuf.Field, split func(protobuf.Field)) {
	p.rest = protowire.AppendTag(p.rest, f.Number, protowire.StartGroupType)
	if err := protobuf.Each(f.Value, split); err != nil {
		p.unique = true
	}
	p.rest = protowire.AppendTag(p.rest, f.Number, protowire.EndGroupType)
}

func (p *podParts) keep(f protobuf.Field) { p.rest = append(p.rest, f.Encoded...) }

func (p *podParts) splitMeta(f protobuf.Field) {
	switch {
	case slices.Contains(metaOwn, f.Number):
		p.ownMeta = append(p.ownMeta, f.Encoded...)
	case f.Number == metaManagedFields:
		p.unique = p.unique || bytes.Contains(f.Value, []byte(nodeNameField))
	case f.Number == metaLabels && slices.Contains(ordinalLabels, string(protobuf.Get(f.Value, mapKey))):
		p.ownMeta, p.ownLabels = append(p.ownMeta, f.Encoded...), true
		p.rest = appendSized(protowire.AppendTag(p.rest, f.Number, protowire.EndGroupType), protobuf.Get(f.Value, mapKey))
	case f.Number == metaAnnotations:
		if key := string(protobuf.Get(f.Value, mapKey)); isReadOnPods(key) || key == leaderElectedAnnotation {
			p.keep(f)
		}
	default:
		p.keep(f)
	}
}

// splitSpec meets the volumes before the containers, since fields are encoded in the order of their numbers.
func (p *podParts) splitSpec(f protobuf.Field) {
	switch {
	case f.Number == specHostname:
	case f.Number == specNodeName:
		p.ownSpec = append(p.ownSpec, f.Encoded...)
	case f.Number == specAffinity && bytes.Contains(f.Value, []byte(metav1.ObjectNameField)): // A DaemonSet's pod names its node.
		p.ownSpec = append(p.ownSpec, f.Encoded...)
		p.rest = protowire.AppendTag(p.rest, f.Number, protowire.EndGroupType)
	case f.Number == specVolumes && protobuf.Get(protobuf.Get(f.Value, volumeSource), sourceProjected) != nil:
		// The one for the service account's token has a random name.
	case f.Number == specVolumes:
		p.volumeNames = append(p.volumeNames, protobuf.Get(f.Value, volumeName))
		p.enter(f, p.splitVolume)
	case slices.Contains(specContainers, f.Number):
		p.enter(f, p.splitContainer)
	default:
		p.keep(f)
	}
}

func (p *podParts) splitVolume(f protobuf.Field) {
	claim := protobuf.Get(f.Value, sourceClaim)
	if f.Number != volumeSource || !p.ownLabels || claim == nil {
		p.keep(f)
		return
	}
	// No API server allows a second kind of source beside it.
	p.unique = p.unique || len(f.Value) != protowire.SizeTag(sourceClaim)+protowire.SizeBytes(len(claim))
	p.claimNames = append(p.claimNames, protobuf.Get(claim, claimName))
	p.enter(protobuf.Field{Number: sourceClaim, Value: claim}, func(f protobuf.Field) {
		if f.Number != claimName {
			p.keep(f)
		}
	})
}

func (p *podParts) splitContainer(f protobuf.Field) {
	isMounted := func(name []byte) bool { return bytes.Equal(name, protobuf.Get(f.Value, mountName)) }
	if f.Number != containerEnv && (f.Number != containerMounts || slices.ContainsFunc(p.volumeNames, isMounted)) {
		p.keep(f)
	}
}

func (p *podParts) splitStatus(f protobuf.Field) {
	switch {
	case slices.Contains(statusOwn, f.Number):
		p.ownStatus = append(p.ownStatus, f.Encoded...)
	case slices.Contains(statusContainers, f.Number):
		p.enter(f, p.splitContainerStatus)
	case !slices.Contains(statusDropped, f.Number):
		p.keep(f)
	}
}

func (p *podParts) splitContainerStatus(f protobuf.Field) {
	if !slices.Contains(containerDropped, f.Number) && (f.Number != containerState || protobuf.Get(f.Value, stateWaiting) != nil) {
		p.keep(f)
	}
}
