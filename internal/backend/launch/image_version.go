package launch

import (
	"fmt"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
)

var (
	// versionInName captures the Kubernetes version from the names of EKS's, Bottlerocket's, Ubuntu's and Cluster API's images.
	versionInName = regexp.MustCompile(
		`^(?:amazon-eks-(?:.*?-)??|bottlerocket-aws-k8s-|ubuntu-eks(?:-pro)?/k8s_|capa-ami-.*?-v?)(1\.\d+)[-./]`)
	// versionInDescription does so for an image that was built with EKS's scripts, under any name.
	versionInDescription = regexp.MustCompile(`\bk8s: (1\.\d+)\b`)
)

// kubernetesVersionOf returns the minor version of an image's kubelet, or "" if the image does not say.
func kubernetesVersionOf(image *ec2types.Image) string {
	if match := versionInName.FindStringSubmatch(aws.ToString(image.Name)); match != nil {
		return match[1]
	}
	if match := versionInDescription.FindStringSubmatch(aws.ToString(image.Description)); match != nil {
		return match[1]
	}
	return ""
}

// checkImageVersion refuses a new Kubernetes version that the image would not bring. Where the
// pool has that version already, it only adds a note, so that the pool can still be changed.
func (l *Launch) checkImageVersion(r Request) error {
	want, have := backend.MinorVersion(r.Pool.Spec.KubernetesVersion), kubernetesVersionOf(l.image)
	if want == "" || have == "" || want == have || r.Pool.Spec.AWS().Bootstrap.BringsKubelet() {
		return nil
	}
	cause := fmt.Sprintf("is %s, but the image %s has Kubernetes %s", want, aws.ToString(l.image.ImageId), have)
	if want == backend.MinorVersion(r.History.kubernetesVersion()) {
		l.Notes = append(l.Notes, "kubernetesVersion "+cause+", which is what the nodes get")
		return nil
	}
	fix := fmt.Sprintf("name an image of %s in %s", want, field(r.Pool, "image"))
	if block := r.Pool.Spec.AWS().Image; block.NeedsVersion() {
		fix = "run poolwright pin to move to an image of " + want
	} else if block.Pinned != "" {
		fix += " and run poolwright pin"
	}
	return v1.Fault{Path: v1.Path{"spec", "kubernetesVersion"}, Cause: cause, Fix: fmt.Sprintf("%s, or set %q here", fix, have)}
}
