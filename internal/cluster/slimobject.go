package cluster

import (
	"encoding/json"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// SlimObject is Slim for any object of a Snapshot. What it keeps is written to users' snapshot files, so it must drop whatever
// may be secret. Annotations go unless they are known to be read, since kubectl keeps a copy of the whole object in one.
func SlimObject(object metav1.Object) {
	var annotations map[string]string
	var managedFields []metav1.ManagedFieldsEntry
	switch o := object.(type) {
	case *Pod:
		annotations = Slim(o).Annotations
	case *corev1.Node:
		annotations = slimAnnotations(o.Annotations, isReadOnNodes)
		slimNode(o)
	case *corev1.Namespace:
		o.Status.Conditions = nil
	case *policyv1.PodDisruptionBudget:
		for i := range o.Status.Conditions {
			o.Status.Conditions[i].Message = ""
		}
	case *corev1.PersistentVolumeClaim:
		slimClaim(o)
		annotations, o.Labels = o.Annotations, nil
	case *corev1.PersistentVolume:
		slimPersistentVolume(o)
	case *storagev1.StorageClass:
		slimStorageClass(o)
		annotations = o.Annotations
	case *storagev1.CSINode:
		o.Status = storagev1.CSINodeStatus{}
		for i := range o.Spec.Drivers {
			o.Spec.Drivers[i].NodeID = ""
		}
	case *appsv1.Deployment:
		o.Spec.Selector, o.Status.Conditions = nil, nil
		slimTemplate(&o.Spec.Template, true)
	case *appsv1.DaemonSet:
		annotations, o.Status.Conditions = vpcCNIAnnotations(o), nil
		slimTemplate(&o.Spec.Template, true)
	case *appsv1.StatefulSet:
		o.Labels, o.Spec.Selector, o.Status.Conditions = nil, nil, nil
		slimTemplate(&o.Spec.Template, true)
		for i := range o.Spec.VolumeClaimTemplates {
			slimClaim(&o.Spec.VolumeClaimTemplates[i])
		}
	case *appsv1.ReplicaSet:
		o.Labels, o.Spec.Selector, o.Status.Conditions = nil, nil, nil
		superseded := ptr.Deref(o.Spec.Replicas, 1) == 0 && metav1.GetControllerOfNoCopy(o) != nil
		slimTemplate(&o.Spec.Template, !superseded)
	case *appsv1.ControllerRevision:
		slimRevision(o)
	case *batchv1.Job:
		o.Labels, o.Spec.Selector = nil, nil
		slimTemplate(&o.Spec.Template, !jobFinished(o))
		for i := range o.Status.Conditions {
			o.Status.Conditions[i].Message = ""
		}
	case *batchv1.CronJob:
		o.Spec.JobTemplate.ObjectMeta, o.Status.Active = metav1.ObjectMeta{}, nil
		slimTemplate(&o.Spec.JobTemplate.Spec.Template, true)
	case *corev1.ServiceAccount:
		*o = corev1.ServiceAccount{ObjectMeta: identity(o)}
	case *corev1.Service:
		spec := corev1.ServiceSpec{Type: o.Spec.Type, Selector: o.Spec.Selector, PublishNotReadyAddresses: o.Spec.PublishNotReadyAddresses}
		*o = corev1.Service{ObjectMeta: identity(o), Spec: spec}
	case *admissionv1.MutatingWebhookConfiguration:
		for i := range o.Webhooks {
			slimClientConfig(&o.Webhooks[i].ClientConfig)
		}
	case *admissionv1.ValidatingWebhookConfiguration:
		for i := range o.Webhooks {
			slimClientConfig(&o.Webhooks[i].ClientConfig)
		}
	case *corev1.LimitRange:
		// When it was last written tells which pods got today's defaults.
		for _, entry := range o.ManagedFields {
			managedFields = append(managedFields, metav1.ManagedFieldsEntry{Time: entry.Time})
		}
	case *schedulingv1.PriorityClass:
		o.Description = ""
	}
	// Last, since the cases learn from them.
	object.SetAnnotations(annotations)
	object.SetManagedFields(managedFields)
}

// OldRevision reports a ReplicaSet that a Deployment keeps only as history. There are ten of those to each by default, and none is read.
func OldRevision(object metav1.Object) bool {
	set, isSet := object.(*appsv1.ReplicaSet)
	if !isSet || ptr.Deref(set.Spec.Replicas, 1) > 0 || set.Status.Replicas > 0 {
		return false
	}
	owner := metav1.GetControllerOfNoCopy(set)
	return owner != nil && owner.Kind == "Deployment" && owner.APIVersion == appsv1.SchemeGroupVersion.String()
}

func isReadOnNodes(annotation string) bool {
	return annotation == DoNotDisrupt || annotation == ScaleDownDisabled || strings.HasPrefix(annotation, v1.Group+"/")
}

func slimNode(node *corev1.Node) {
	spec, status := node.Spec, node.Status
	node.Spec = corev1.NodeSpec{PodCIDR: spec.PodCIDR, ProviderID: spec.ProviderID, Unschedulable: spec.Unschedulable, Taints: spec.Taints}
	node.Status = corev1.NodeStatus{
		Capacity: status.Capacity, Allocatable: status.Allocatable, Conditions: status.Conditions, Addresses: status.Addresses,
		NodeInfo: corev1.NodeSystemInfo{KubeletVersion: status.NodeInfo.KubeletVersion, OSImage: status.NodeInfo.OSImage},
	}
	for i := range node.Status.Conditions {
		node.Status.Conditions[i].Message = ""
	}
}

func identity(o metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: o.GetNamespace(), Name: o.GetName(), ResourceVersion: o.GetResourceVersion()}
}

func slimTemplate(template *corev1.PodTemplateSpec, makesPods bool) {
	if !makesPods {
		*template = corev1.PodTemplateSpec{}
		return
	}
	template.ObjectMeta = metav1.ObjectMeta{Labels: template.Labels, Annotations: slimAnnotations(template.Annotations, isReadOnPods)}
	slimSpec(&template.Spec)
	if template.Spec.NodeName != "" {
		tieToNode(&template.Spec, template.Spec.NodeName)
	}
}

// slimClientConfig keeps only which Service is called. A URL or a path may hold a token.
func slimClientConfig(config *admissionv1.WebhookClientConfig) {
	service := config.Service
	*config = admissionv1.WebhookClientConfig{}
	if service != nil {
		config.Service = &admissionv1.ServiceReference{Namespace: service.Namespace, Name: service.Name}
	}
}

func jobFinished(job *batchv1.Job) bool {
	for _, c := range job.Status.Conditions {
		if (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue {
			return true
		}
	}
	return false
}

// revisionData is the patch in which a StatefulSet's controller stores a template.
type revisionData struct {
	Spec struct {
		Template corev1.PodTemplateSpec `json:"template"`
	} `json:"spec"`
}

// RevisionTemplate returns the template in a StatefulSet's revision, or nil.
func RevisionTemplate(revision *appsv1.ControllerRevision) *corev1.PodTemplateSpec {
	var data revisionData
	if err := json.Unmarshal(revision.Data.Raw, &data); err != nil || len(data.Spec.Template.Spec.Containers) == 0 {
		return nil
	}
	return &data.Spec.Template
}

func slimRevision(revision *appsv1.ControllerRevision) {
	var template *corev1.PodTemplateSpec
	if owner := metav1.GetControllerOfNoCopy(revision); owner != nil && owner.Kind == "StatefulSet" {
		template = RevisionTemplate(revision)
	}
	revision.Labels, revision.Data = nil, runtime.RawExtension{}
	if template != nil {
		slimTemplate(template, true)
		var data revisionData
		data.Spec.Template = *template
		revision.Data.Raw, _ = json.Marshal(data) // It was just decoded.
	}
}
