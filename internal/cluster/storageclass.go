package cluster

import (
	"cmp"
	"slices"
	"strings"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/poolwright/poolwright/internal/lists"
)

// Either annotation makes a StorageClass a default one.
const (
	defaultClassAnnotation     = "storageclass.kubernetes.io/is-default-class"
	betaDefaultClassAnnotation = "storageclass.beta.kubernetes.io/is-default-class"
)

func isDefaultClass(class *storagev1.StorageClass) bool {
	return class.Annotations[defaultClassAnnotation] == "true" || class.Annotations[betaDefaultClassAnnotation] == "true"
}

// DefaultStorageClass names the class of a claim that names none, or returns "". Of several, Kubernetes takes the newest.
func (s *Snapshot) DefaultStorageClass() string {
	defaults := lists.Filter(s.StorageClasses, isDefaultClass)
	if len(defaults) == 0 {
		return ""
	}
	return slices.MinFunc(defaults, func(a, b *storagev1.StorageClass) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	}).Name
}

func slimStorageClass(class *storagev1.StorageClass) {
	meta, parameters := identity(class), map[string]string{}
	if isDefaultClass(class) {
		meta.Annotations, meta.CreationTimestamp = map[string]string{defaultClassAnnotation: "true"}, class.CreationTimestamp
	}
	for key, value := range class.Parameters {
		if strings.EqualFold(key, DiskTypeParameter) {
			parameters[DiskTypeParameter] = value
		}
	}
	*class = storagev1.StorageClass{ObjectMeta: meta, Provisioner: class.Provisioner, Parameters: parameters}
}
