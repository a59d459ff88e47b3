// Package cluster describes a Kubernetes cluster as the check and the drain both
// see it: a Snapshot of its objects, predicates on pods and nodes, and the drain
// rules. It makes no network calls.
package cluster

import (
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// Snapshot is a cluster at one moment. Its objects are shared with informer
// caches, so nothing here modifies them. They hold only what SlimObject keeps.
// The tags, here and below it, lay out users' stored files: see package snapshotfile before you change or add a field.
type Snapshot struct {
	// Time is when it was read. The check has no other clock.
	Time time.Time `json:"time"`

	ServerVersion string                          `json:"serverVersion,omitempty"`
	Nodes         []*corev1.Node                  `json:"nodes,omitempty"`
	Pods          []*Pod                          `json:"pods,omitempty"`
	Budgets       []*policyv1.PodDisruptionBudget `json:"podDisruptionBudgets,omitempty"`
	DaemonSets    []*appsv1.DaemonSet             `json:"daemonSets,omitempty"`
	Claims        []*corev1.PersistentVolumeClaim `json:"persistentVolumeClaims,omitempty"`
	Volumes       []*corev1.PersistentVolume      `json:"persistentVolumes,omitempty"`
	Namespaces    []*corev1.Namespace             `json:"namespaces,omitempty"`
	CSINodes      []*storagev1.CSINode            `json:"csiNodes,omitempty"`
	// StorageClasses tell the types of disks.
	StorageClasses []*storagev1.StorageClass `json:"storageClasses,omitempty"`

	// These make pods. One that will make no more has an empty template.
	Deployments  []*appsv1.Deployment         `json:"deployments,omitempty"`
	StatefulSets []*appsv1.StatefulSet        `json:"statefulSets,omitempty"`
	ReplicaSets  []*appsv1.ReplicaSet         `json:"replicaSets,omitempty"`
	Revisions    []*appsv1.ControllerRevision `json:"controllerRevisions,omitempty"`
	Jobs         []*batchv1.Job               `json:"jobs,omitempty"`
	CronJobs     []*batchv1.CronJob           `json:"cronJobs,omitempty"`

	// These decide whether a pod is admitted, and what is added to it.
	Quotas             []*corev1.ResourceQuota                       `json:"resourceQuotas,omitempty"`
	LimitRanges        []*corev1.LimitRange                          `json:"limitRanges,omitempty"`
	PriorityClasses    []*schedulingv1.PriorityClass                 `json:"priorityClasses,omitempty"`
	RuntimeClasses     []*nodev1.RuntimeClass                        `json:"runtimeClasses,omitempty"`
	ServiceAccounts    []*corev1.ServiceAccount                      `json:"serviceAccounts,omitempty"`
	MutatingWebhooks   []*admissionv1.MutatingWebhookConfiguration   `json:"mutatingWebhookConfigurations,omitempty"`
	ValidatingWebhooks []*admissionv1.ValidatingWebhookConfiguration `json:"validatingWebhookConfigurations,omitempty"`
	Services           []*corev1.Service                             `json:"services,omitempty"`

	// These are Karpenter's. A cluster without it has none.
	NodePools   []*NodePool  `json:"nodePools,omitempty"`
	NodeClaims  []*NodeClaim `json:"nodeClaims,omitempty"`
	NodeClasses []*NodeClass `json:"nodeClasses,omitempty"`
	// KarpenterLeaseFault is what its leader's Lease showed at Time. It says nothing if KarpenterLease is in Unread.
	KarpenterLeaseFault LeaseFault `json:"karpenterLeaseFault,omitempty"`

	// AutoscalerGroups are the cluster autoscaler's.
	AutoscalerGroups []AutoscalerGroup `json:"autoscalerGroups,omitempty"`

	// Images holds what registries have said of the pods' images, by name. It is empty unless they were asked.
	Images map[string]Image `json:"-"`

	// Unread lists, in order, the resources that were not read. That their lists are empty says nothing of the cluster.
	Unread []Resource `json:"unread,omitempty"`
}

// Resource is a kind of object, as RBAC names it.
type Resource string

// The resources that a Snapshot may lack.
const (
	Deployments        Resource = "deployments"
	StatefulSets       Resource = "statefulsets"
	ReplicaSets        Resource = "replicasets"
	Revisions          Resource = "controllerrevisions"
	Jobs               Resource = "jobs"
	CronJobs           Resource = "cronjobs"
	Quotas             Resource = "resourcequotas"
	LimitRanges        Resource = "limitranges"
	PriorityClasses    Resource = "priorityclasses"
	RuntimeClasses     Resource = "runtimeclasses"
	ServiceAccounts    Resource = "serviceaccounts"
	MutatingWebhooks   Resource = "mutatingwebhookconfigurations"
	ValidatingWebhooks Resource = "validatingwebhookconfigurations"
	Services           Resource = "services"
	StorageClasses     Resource = "storageclasses"
	NodePools          Resource = "nodepools"
	NodeClaims         Resource = "nodeclaims"
	// NodeClasses stands for those of any provider of Karpenter.
	NodeClasses Resource = "nodeclasses"
	// KarpenterLease is the one Lease that Karpenter's leader holds.
	KarpenterLease Resource = "leases/" + KarpenterLeaseName
	// AutoscalerStatus is the one ConfigMap that the cluster autoscaler writes.
	AutoscalerStatus Resource = "configmaps/" + AutoscalerConfigMap
)

// Has reports whether a resource was read.
func (s *Snapshot) Has(resource Resource) bool { return !slices.Contains(s.Unread, resource) }

// AddUnread notes that a resource was not read.
func (s *Snapshot) AddUnread(resource Resource) {
	if s.Has(resource) {
		s.Unread = slices.Sorted(slices.Values(append(slices.Clip(s.Unread), resource)))
	}
}
