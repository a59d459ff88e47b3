package v1

import "slices"

// This file says what decides the version of a pool's kubelet.

// ValidVersion reports whether some backend takes this as a kubernetesVersion.
func ValidVersion(version string) bool { return gkeVersionPattern().MatchString(version) }

// NeedsVersion reports whether the block finds another image for each Kubernetes version.
func (i *Image) NeedsVersion() bool {
	return slices.Contains([]OS{AL2023, AL2023Nvidia, AL2023Neuron, BottlerocketOS}, i.OS) || (i.Lookup != nil && i.Lookup.NeedsVersion())
}

// BringsKubelet reports the built-in Ignition config, which runs a kubelet in a container, whatever the image has. It takes nil.
func (b *Bootstrap) BringsKubelet() bool {
	return b != nil && b.Ignition != nil && b.Ignition.Base == nil
}

// WhyVersionIsFixed says why another kubernetesVersion would not give the nodes another kubelet, and what would.
// It returns "" if it would. The spec must have its defaults.
func (s *PoolSpec) WhyVersionIsFixed() string {
	const byHand = ", and set kubernetesVersion with it"
	switch aws := s.AWS(); {
	case aws == nil:
		return ""
	case aws.LaunchTemplate.External() && !s.HasManagedImage():
		return "its launch template chooses the image; name a version of that with a newer one in launchTemplate.version"
	case aws.Bootstrap.BringsKubelet() && aws.Bootstrap.Ignition.kubeletTagged():
		return "the tag of bootstrap.ignition.kubeletImage fixes its kubelet; change that tag, or take it off"
	case aws.Bootstrap.BringsKubelet():
		return ""
	case aws.Image == nil:
		return "the file names no image, so the cloud's own setting decides; change that, or add image.os"
	case aws.Image.NeedsVersion():
		return ""
	case aws.Image.ID != "":
		return "image.id fixes its image; name a newer one" + byHand
	case aws.Image.SSMParameter != "":
		return "image.ssmParameter finds one image whatever the version; name another" + byHand
	case aws.Image.Lookup != nil:
		return "image.lookup.format finds one image whatever the version; put {{.K8sVersion}} in it"
	default:
		return "its own bootstrap chooses the kubelet; change it there" + byHand
	}
}
