package impact

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
)

// platform is what an image must be built for.
type platform struct{ os, arch string }

// platformOf is zero for a node that does not tell its architecture.
func platformOf(node *corev1.Node) platform {
	if architecture(node) == "" {
		return platform{}
	}
	return platform{cmp.Or(node.Labels[corev1.LabelOSStable], "linux"), architecture(node)}
}

func (p platform) String() string { return p.os + "/" + p.arch }

// label returns what sets the platform apart from the usual one, as a node label.
func (p platform) label() (key, value string) {
	if p.os != "linux" {
		return corev1.LabelOSStable, p.os
	}
	return corev1.LabelArchStable, p.arch
}

func imagesOf(spec *corev1.PodSpec) []string {
	var images []string
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			images = append(images, containers[i].Image)
		}
	}
	return images
}

// imageCheck judges the images that may land on one platform.
type imageCheck struct {
	platform platform
	known    map[string]cluster.Image
	// proven holds, by workload, the images of its Ready pods on the platform.
	proven map[string]map[string]bool
}

func (c *check) newImageCheck(on platform) imageCheck {
	nodes := map[string]bool{}
	for _, node := range c.snapshot.Nodes {
		nodes[node.Name] = platformOf(node) == on
	}
	proven := map[string]map[string]bool{}
	for workload, pods := range c.running {
		for _, pod := range pods {
			if !nodes[pod.NodeName] || !cluster.PodReady(pod) {
				continue
			}
			if proven[workload] == nil {
				proven[workload] = map[string]bool{}
			}
			for _, image := range imagesOf(pod.Spec) {
				proven[workload][image] = true
			}
		}
	}
	return imageCheck{platform: on, known: c.snapshot.Images, proven: proven}
}

// unproven returns those of a workload's images that do not run on the platform yet.
func (ic imageCheck) unproven(workload string, images []string) []string {
	return lists.Filter(slices.Compact(slices.Sorted(slices.Values(images))), func(image string) bool { return !ic.proven[workload][image] })
}

// judge adds the findings for so many pods of a workload, which may land on the platform with these images.
func (ic imageCheck) judge(g *nodeGroup, noBuild v1.FindingCode, workload string, pods int, images []string) {
	key, value := ic.platform.label()
	unasked := false
	for _, name := range images {
		image, asked := ic.known[name]
		switch {
		case !asked:
			unasked, g.uncheckedImages = true, append(g.uncheckedImages, name)
		case image.Unreadable != "":
			g.findings.add(v1.NotSimulated, workload, pods, "may land on "+value+", and the image "+name+" cannot be read: "+image.Unreadable,
				"sign in to its registry, as with docker login, or check by hand that it has a build for "+ic.platform.String())
		case !slices.Contains(image.Platforms, ic.platform.String()):
			fix := "build it for " + ic.platform.String() + ", or select " + key
			if strings.Contains(name, "@") && len(image.Platforms) == 1 {
				fix = "pin the digest of an index that has " + ic.platform.String() + ", or select " + key
			}
			g.findings.add(noBuild, workload, pods,
				"may land on "+ic.platform.String()+", and the image "+name+" is built only for "+strings.Join(image.Platforms, ", "), fix)
		}
	}
	// A workload that runs there already is taken to be built for it, unless a registry says otherwise.
	if unasked && ic.proven[workload] == nil {
		g.findings.add(v1.NotSimulated, workload, pods, "may land on "+value+", and its container images are not checked for that",
			"check that every image has a build for "+value+", as --check-images does, or select "+key)
	}
}

// ImageReader asks registries which platforms some images are built for.
type ImageReader func(ctx context.Context, images []string) map[string]cluster.Image
