package cluster

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/protobuf"
)

// Unkept names the largest of the fields that SlimObject drops unread from a kind of object, so that they need not be decoded.
func Unkept(object metav1.Object) protobuf.Mask {
	switch object.(type) {
	case *corev1.LimitRange:
		return nil
	case *corev1.Node:
		return unkeptOfNodes
	case *appsv1.Deployment:
		return unkeptOfDeployments
	case *appsv1.ReplicaSet:
		return unkeptOfReplicaSets
	case *appsv1.StatefulSet:
		return unkeptOfStatefulSets
	case *batchv1.Job:
		return unkeptOfJobs
	default:
		return unkeptOfAll
	}
}

// IsOldRevision is OldRevision for an encoded ReplicaSet. It spares the template, which is nearly all of it.
func IsOldRevision(encoded []byte) bool {
	var set appsv1.ReplicaSet
	less, err := unreadOfOldRevisions.AppendWithout(nil, encoded)
	return err == nil && set.Unmarshal(less) == nil && OldRevision(&set)
}

const (
	managedFieldsPath = "ObjectMeta.ManagedFields"
	templateEnvPath   = "Spec.Template.Spec.Containers.Env"
)

var (
	unkeptOfAll          = protobuf.NewMask[metav1.PartialObjectMetadata](managedFieldsPath)
	unkeptOfNodes        = protobuf.NewMask[corev1.Node](managedFieldsPath, "Status.Images")
	unkeptOfDeployments  = protobuf.NewMask[appsv1.Deployment](managedFieldsPath, templateEnvPath)
	unkeptOfReplicaSets  = protobuf.NewMask[appsv1.ReplicaSet](managedFieldsPath, templateEnvPath)
	unkeptOfStatefulSets = protobuf.NewMask[appsv1.StatefulSet](managedFieldsPath, templateEnvPath)
	unkeptOfJobs         = protobuf.NewMask[batchv1.Job](managedFieldsPath, templateEnvPath)
	// A pod's managed fields are read only if they name its node.
	unkeptOfMostPods     = protobuf.NewMask[corev1.Pod](managedFieldsPath, "Spec.Containers.Env")
	unreadOfOldRevisions = protobuf.NewMask[appsv1.ReplicaSet](managedFieldsPath, "ObjectMeta.Labels", "Spec.Selector", "Spec.Template")
)
