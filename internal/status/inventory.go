package status

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/capacity"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/source"
)

// machine is what the cluster and the cloud say of one machine. Either may say nothing.
type machine struct {
	node     *corev1.Node
	instance backend.Instance
	cloud    backend.Machine
}

func (c *clusterView) inventoryOf(machines []machine) Inventory {
	inventory := Inventory{Machines: len(machines)}
	kubelets, types, images := map[string]int{}, map[string]int{}, map[backend.Image]int{}
	spot, spotKnown := 0, len(machines) > 0
	for _, m := range machines {
		isSpot, machineType := m.cloud.Spot, m.instance.MachineType
		if isSpot == nil && m.instance.CapacityType != "" {
			isSpot = new(m.instance.CapacityType == v1.SpotCapacity)
		}
		if m.node != nil {
			node := capacity.Describe(m.node, c.requests)
			if isSpot == nil && saysIfSpot(m.node.Labels) {
				isSpot = new(node.Spot)
			}
			machineType = cmp.Or(node.MachineType, machineType)
			node.MachineType, node.Spot = machineType, isSpot != nil && *isSpot
			inventory.Nodes = append(inventory.Nodes, node)
			kubelets[m.node.Status.NodeInfo.KubeletVersion]++
		}
		types[machineType]++
		images[m.image()]++
		if isSpot == nil {
			spotKnown = false
		} else if *isSpot {
			spot++
		}
	}
	if spotKnown {
		inventory.Spot = &spot
	}
	inventory.Capacity, inventory.Kubelets = new(capacity.SizeOf(inventory.Nodes)), kubeletsOf(kubelets, c.Version)
	for _, name := range commonestFirst(types, func(name string) string { return name }) {
		inventory.MachineTypes = append(inventory.MachineTypes, MachineType{name, types[name]})
	}
	for _, image := range commonestFirst(images, func(i backend.Image) string { return i.ID + i.Release + i.Name }) {
		inventory.Images = append(inventory.Images, ImageCount{*imageOf(image), images[image]})
	}
	return inventory
}

// saysIfSpot knows that GKE and AKS label every Spot node, so that there the lack of a label says it too.
func saysIfSpot(labels map[string]string) bool {
	return capacity.SaysIfSpot(labels) || labels[source.GKELabel] != "" || labels[source.AKSLabel] != ""
}

// commonestFirst returns the keys, without the zero one, which stands for what is not known.
func commonestFirst[K comparable](counts map[K]int, name func(K) string) []K {
	delete(counts, *new(K))
	return slices.SortedFunc(maps.Keys(counts), func(a, b K) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(name(a), name(b)))
	})
}

// image prefers the cloud's word, which has a date, unless the node contradicts it.
func (m machine) image() backend.Image {
	known := m.cloud.Image
	if m.node == nil {
		return known
	}
	labelled := labelledImage(m.node.Labels)
	switch {
	case labelled != "" && labelled != known.ID && known.Release == "":
		return backend.Image{ID: labelled}
	case known == backend.Image{}:
		return backend.Image{Name: m.node.Status.NodeInfo.OSImage}
	default:
		return known
	}
}

// labelledImage returns the image that a managed service names on its node, or "".
func labelledImage(labels map[string]string) string {
	system, runtime := labels["cloud.google.com/gke-os-distribution"], labels["cloud.google.com/gke-container-runtime"]
	if system != "" && runtime != "" {
		return strings.ToUpper(system + "_" + runtime)
	}
	return cmp.Or(labels["eks.amazonaws.com/nodegroup-image"], labels["kubernetes.azure.com/node-image-version"])
}

// imageOf returns nil for an image of which nothing is known.
func imageOf(image backend.Image) *Image {
	if image == (backend.Image{}) {
		return nil
	}
	shown := &Image{ID: image.ID, Release: image.Release, Name: image.Name, Created: image.Created}
	if !image.Created.IsZero() {
		shown.AgeDays = new(max(int(time.Since(image.Created).Hours()/24), 0))
	}
	return shown
}

// Label returns the shortest text that tells the image from others.
func (i Image) Label() string { return cmp.Or(i.Release, i.ID, i.Name) }

// LaunchesAnother reports whether Launches is news: a machine runs another image, or none is known to run this one.
func (p *Pool) LaunchesAnother() bool {
	return p.Launches != nil && (len(p.Images) != 1 || p.Images[0].Label() != p.Launches.Label())
}

func kubeletsOf(counts map[string]int, controlPlane string) []Kubelet {
	delete(counts, "")
	server, serverErr := version.ParseGeneric(controlPlane)
	var kubelets []Kubelet
	for _, text := range slices.SortedFunc(maps.Keys(counts), compareVersions) {
		kubelet := Kubelet{Version: text, Count: counts[text]}
		if own, err := version.ParseGeneric(text); err == nil && serverErr == nil && own.Major() == server.Major() {
			behind := int(server.Minor()) - int(own.Minor())
			kubelet.MinorsBehind, kubelet.Skew = &behind, skewOf(behind)
		}
		kubelets = append(kubelets, kubelet)
	}
	return kubelets
}

func skewOf(minorsBehind int) Skew {
	switch {
	case minorsBehind < 0 || minorsBehind > impact.MaxKubeletSkew:
		return PastLimit
	case minorsBehind == impact.MaxKubeletSkew:
		return AtLimit
	default:
		return WithinLimit
	}
}

func compareVersions(a, b string) int {
	numbers := func(text string) []uint {
		if parsed, err := version.ParseGeneric(text); err == nil {
			return parsed.Components()
		}
		return nil
	}
	return cmp.Or(slices.Compare(numbers(a), numbers(b)), cmp.Compare(a, b))
}
