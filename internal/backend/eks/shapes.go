package eks

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/backend"
)

// The labels that EKS gives a group's nodes.
const (
	groupLabel    = "eks.amazonaws.com/nodegroup"
	capacityLabel = "eks.amazonaws.com/capacityType"
	imageLabel    = "eks.amazonaws.com/nodegroup-image"
)

// Shapes implements backend.Reader.
func (b *Backend) Shapes(ctx context.Context, want backend.State) ([]corev1.Node, error) {
	w := want.Native.(*wanted)
	shapes, err := b.Catalog.Shapes(ctx, w.Launch, w.external)
	for i := range shapes {
		node := &shapes[i]
		node.Labels[groupLabel], node.Labels[capacityLabel] = want.CloudName, string(capacityTypes[w.doc.Spec.CapacityType])
		if image := w.imageLabel(); image != "" {
			node.Labels[imageLabel] = image
		}
		if !w.image.custom() {
			node.Status.NodeInfo.KubeletVersion = "v" + w.image.version
		}
	}
	return shapes, err
}

// imageLabel returns "" if the nodes keep theirs. Which AMI a new release is,
// only EKS knows, so the release stands in for it: no selector of the old one matches.
func (w *wanted) imageLabel() string {
	switch {
	case w.image.custom() && w.external != nil:
		return aws.ToString(w.external.Data.ImageId)
	case w.image.custom():
		return w.Pool.Spec.EKS.Image.ID
	case w.from != nil && w.from.image() == w.image:
		return ""
	default:
		return w.image.release
	}
}
