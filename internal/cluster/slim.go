package cluster

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/lists"
)

// keptAnnotations are those that a check or a drain reads.
var keptAnnotations = []string{corev1.MirrorPodAnnotationKey, safeToEvict, disposableVolumes, DoNotDisrupt, doNotEvict}

// LimitRangerAnnotation lists the requests and limits that a pod got from a LimitRange's defaults.
const LimitRangerAnnotation = "kubernetes.io/limit-ranger"

// VPAAnnotation marks a pod whose requests the Vertical Pod Autoscaler has set.
const VPAAnnotation = "vpaUpdates"

// admissionAnnotations start the keys of those that admission writes, or that Pod Security reads.
var admissionAnnotations = []string{
	LimitRangerAnnotation, VPAAnnotation, corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix,
	"seccomp.security.alpha.kubernetes.io/", "container.seccomp.security.alpha.kubernetes.io/",
}

// startupConditions are those that every pod meets on its way to Ready. Once true, they tell nothing more.
var startupConditions = []corev1.PodConditionType{
	corev1.PodScheduled, corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.ContainersReady,
}

// Slim drops, in place, what no check or drain reads, so that the pods of the
// largest clusters fit in memory. It returns the same pod. PodDecoder skips some of the same fields.
func Slim(pod *Pod) *Pod {
	if boundByController(pod) {
		tieToNode(pod.Spec, pod.NodeName)
	}
	pod.ManagedFields = nil
	elected := LeaderElected(pod)
	pod.Annotations = slimAnnotations(pod.Annotations, isReadOnPods)
	if elected {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, leaderElectedAnnotation, "true")
	}

	spec := pod.Spec
	slimSpec(spec)

	status := &pod.Status
	status.InitContainerStatuses = slimStatuses(status.InitContainerStatuses, spec.InitContainers)
	status.ContainerStatuses = slimStatuses(status.ContainerStatuses, spec.Containers)
	status.Conditions = slimConditions(status.Conditions)
	return pod
}

func slimConditions(conditions []corev1.PodCondition) []corev1.PodCondition {
	return lists.Filter(conditions, func(c corev1.PodCondition) bool {
		return c.Status != corev1.ConditionTrue || !slices.Contains(startupConditions, c.Type)
	})
}

func slimSpec(spec *corev1.PodSpec) {
	spec.Volumes = lists.Filter(spec.Volumes, mayUseNodeStorage)
	for i := range spec.Volumes {
		slimVolumeSource(&spec.Volumes[i].VolumeSource)
	}
	slimContainers(spec.InitContainers, spec)
	slimContainers(spec.Containers, spec)
	spec.EphemeralContainers, spec.ImagePullSecrets, spec.HostAliases, spec.DNSConfig, spec.Hostname = nil, nil, nil, nil, ""
	if spec.SecurityContext != nil && reflect.ValueOf(*spec.SecurityContext).IsZero() {
		spec.SecurityContext = nil // The API server gives every pod an empty one.
	}
	if security := spec.SecurityContext; security != nil {
		slimWindowsOptions(security.WindowsOptions)
		for i := range security.Sysctls {
			security.Sysctls[i].Value = ""
		}
	}
}

func slimWindowsOptions(options *corev1.WindowsSecurityContextOptions) {
	if options != nil {
		*options = corev1.WindowsSecurityContextOptions{HostProcess: options.HostProcess}
	}
}

// boundByController reports whether a pod's controller, and not the scheduler,
// set spec.nodeName. Nothing but the managed fields tells the two apart.
func boundByController(pod *Pod) bool {
	return slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		byController := entry.Manager == "kube-controller-manager" || (ownerGroup(pod) != "" && entry.Subresource == "")
		return byController && setsNodeName(entry)
	})
}

const nodeNameField = "f:nodeName"

func setsNodeName(entry metav1.ManagedFieldsEntry) bool {
	if entry.FieldsV1 == nil {
		return false
	}
	// This spares nearly every pod the decoding.
	if !bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(nodeNameField)) {
		return false
	}
	var owned map[string]map[string]json.RawMessage
	return json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) == nil && owned["f:spec"][nodeNameField] != nil
}

// tieToNode records, as a required node affinity, that a pod's replacement can have no other node.
func tieToNode(spec *corev1.PodSpec, node string) {
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{}
	}
	name := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
	spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{name}}},
	}}
}

func isReadOnPods(annotation string) bool {
	forAdmission := slices.ContainsFunc(admissionAnnotations, func(prefix string) bool { return strings.HasPrefix(annotation, prefix) })
	return forAdmission || slices.Contains(keptAnnotations, annotation)
}

// slimAnnotations makes a new map, since one that is deleted from keeps its size.
func slimAnnotations(all map[string]string, isRead func(key string) bool) map[string]string {
	var kept map[string]string
	for key, value := range all {
		if isRead(key) {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = value
		}
	}
	return kept
}

func slimContainers(containers []corev1.Container, spec *corev1.PodSpec) {
	onNode := func(mount corev1.VolumeMount) bool {
		return slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool {
			return v.Name == mount.Name && (v.HostPath != nil || v.EmptyDir != nil)
		})
	}
	for i, c := range containers {
		containers[i] = corev1.Container{
			Name:            c.Name,
			Image:           c.Image,
			Ports:           lists.Filter(c.Ports, func(port corev1.ContainerPort) bool { return port.HostPort > 0 || spec.HostNetwork }),
			Resources:       c.Resources,
			VolumeMounts:    lists.Filter(c.VolumeMounts, onNode),
			RestartPolicy:   c.RestartPolicy,
			SecurityContext: c.SecurityContext,
			LivenessProbe:   slimProbe(c.LivenessProbe),
			ReadinessProbe:  slimProbe(c.ReadinessProbe),
			StartupProbe:    slimProbe(c.StartupProbe),
			Lifecycle:       slimLifecycle(c.Lifecycle),
		}
		for j, mount := range containers[i].VolumeMounts {
			containers[i].VolumeMounts[j] = corev1.VolumeMount{Name: mount.Name, MountPath: mount.MountPath, ReadOnly: mount.ReadOnly}
		}
		if c.SecurityContext != nil {
			slimWindowsOptions(c.SecurityContext.WindowsOptions)
		}
	}
}

// slimProbe keeps only the host that a probe names, which Pod Security forbids.
func slimProbe(probe *corev1.Probe) *corev1.Probe {
	if probe == nil || namedHost(probe.HTTPGet, probe.TCPSocket) == nil {
		return nil
	}
	return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: namedHost(probe.HTTPGet, probe.TCPSocket)}}
}

// slimLifecycle is slimProbe for a container's hooks.
func slimLifecycle(hooks *corev1.Lifecycle) *corev1.Lifecycle {
	if hooks == nil {
		return nil
	}
	slim := func(hook *corev1.LifecycleHandler) *corev1.LifecycleHandler {
		if hook == nil || namedHost(hook.HTTPGet, hook.TCPSocket) == nil {
			return nil
		}
		return &corev1.LifecycleHandler{TCPSocket: namedHost(hook.HTTPGet, hook.TCPSocket)}
	}
	kept := corev1.Lifecycle{PostStart: slim(hooks.PostStart), PreStop: slim(hooks.PreStop)}
	if kept == (corev1.Lifecycle{}) {
		return nil
	}
	return &kept
}

func namedHost(get *corev1.HTTPGetAction, socket *corev1.TCPSocketAction) *corev1.TCPSocketAction {
	switch {
	case get != nil && get.Host != "":
		return &corev1.TCPSocketAction{Host: get.Host}
	case socket != nil && socket.Host != "":
		return &corev1.TCPSocketAction{Host: socket.Host}
	default:
		return nil
	}
}

// slimStatuses keeps the statuses of containers that are being resized, or that have failed.
func slimStatuses(statuses []corev1.ContainerStatus, containers []corev1.Container) []corev1.ContainerStatus {
	kept := lists.Filter(statuses, func(s corev1.ContainerStatus) bool {
		return ContainerResizing(containers, s) || s.RestartCount > 0 || s.State.Waiting != nil
	})
	for i, s := range kept {
		kept[i] = corev1.ContainerStatus{Name: s.Name, AllocatedResources: s.AllocatedResources, RestartCount: s.RestartCount}
		if s.Resources != nil {
			kept[i].Resources = &corev1.ResourceRequirements{Requests: s.Resources.Requests}
		}
		if s.State.Waiting != nil {
			kept[i].State.Waiting = &corev1.ContainerStateWaiting{Reason: s.State.Waiting.Reason}
		}
		if last := s.LastTerminationState.Terminated; last != nil {
			kept[i].LastTerminationState.Terminated = &corev1.ContainerStateTerminated{
				Reason: last.Reason, ExitCode: last.ExitCode, FinishedAt: last.FinishedAt,
			}
		}
	}
	return kept
}
