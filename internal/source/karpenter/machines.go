package karpenter

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/source"
)

// typeKeys are the well-known labels of every provider that follow from the machine type and the image.
var typeKeys = []string{corev1.LabelInstanceTypeStable, corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelWindowsBuild}

// uncountedOnEC2 are resources that Karpenter knows of each type, and the built-in table does not.
var uncountedOnEC2 = []corev1.ResourceName{cluster.BranchInterface, "aws.amazon.com/neuroncore"}

func typeOf(node *corev1.Node) string { return node.Labels[corev1.LabelInstanceTypeStable] }

// machinesOf returns a template node for each machine type that is known to suit a class, the cheapest first.
func (l *liveCluster) machinesOf(class *cluster.NodeClass) []*corev1.Node {
	if machines, known := l.machines[class]; known {
		return machines
	}
	p, running := providerOf(class.NodeClassRef), l.runningTypes(class)
	byName := l.listedMachines(class, running)
	for name, nodes := range running {
		if byName[name] == nil && len(l.sizedAs(nodes, class)) == 0 && p.cloud != "" {
			continue // The class cannot launch it, as a Windows one cannot an Arm type.
		}
		if byName[name] == nil {
			byName[name] = &corev1.Node{}
			byName[name].Labels = map[string]string{}
		}
		l.correct(byName[name], nodes, class)
	}
	var images []requirements
	for _, image := range class.Images {
		images = append(images, newRequirements(image.Requirements))
	}
	var machines []*corev1.Node
	prices := map[*corev1.Node]float64{}
	for _, machine := range byName {
		hasImage := len(images) == 0 || slices.ContainsFunc(images, func(image requirements) bool { return image.match(machine.Labels) })
		if hasImage {
			addOlderKeys(machine.Labels)
			machines, prices[machine] = append(machines, machine), relativePrice(machine)
		}
	}
	slices.SortFunc(machines, func(a, b *corev1.Node) int {
		return cmp.Or(cmp.Compare(prices[a], prices[b]), cmp.Compare(typeOf(a), typeOf(b)))
	})
	l.machines[class] = machines
	return machines
}

// relativePrice stands in for a price list. On every cloud a CPU costs about as much as 9 GiB, and an accelerator far more.
func relativePrice(machine *corev1.Node) float64 {
	capacity := machine.Status.Capacity
	price := capacity.Cpu().AsApproximateFloat64() + capacity.Memory().AsApproximateFloat64()/(9<<30)
	for name, count := range capacity {
		if strings.HasSuffix(string(name), "/gpu") || name == "aws.amazon.com/neuron" {
			price += 10 * count.AsApproximateFloat64()
		}
	}
	return price
}

// runningTypes returns the nodes of the class's provider, by machine type.
func (l *liveCluster) runningTypes(class *cluster.NodeClass) map[string][]*corev1.Node {
	running := map[string][]*corev1.Node{}
	for _, pool := range l.snapshot.NodePools {
		for _, node := range l.nodesOf[pool.Name] {
			if classRef(pool).Group == class.Group && typeOf(node) != "" && !node.Status.Allocatable.Cpu().IsZero() {
				running[typeOf(node)] = append(running[typeOf(node)], node)
			}
		}
	}
	return running
}

// listedMachines returns, by name, the types of the built-in table and those that run. It is empty for an unknown provider.
func (l *liveCluster) listedMachines(class *cluster.NodeClass, running map[string][]*corev1.Node) map[string]*corev1.Node {
	byName, cloud := map[string]*corev1.Node{}, providerOf(class.NodeClassRef).cloud
	if cloud == "" {
		return byName
	}
	types := catalog.Types(cloud)
	defaultPods := 250 // That of Azure CNI Overlay, which node auto-provisioning uses by default.
	for _, name := range slices.Sorted(maps.Keys(running)) {
		if machine, known := source.MachineType(l.snapshot, cloud, name); known {
			types = append(types, machine)
		}
		if live := l.classOfNode(running[name][0]); live != nil && live.Kubelet.MaxPods == nil {
			defaultPods = int(running[name][0].Status.Allocatable.Pods().Value())
		}
	}
	ec2 := catalog.KarpenterEC2{Class: class, AutoMode: class.Group == autoModeGroup}
	for _, machine := range types {
		if cloud == catalog.Azure {
			byName[machine.Name] = catalog.KarpenterAKS(class, defaultPods, machine)
		} else if ec2.Offers(machine) {
			byName[machine.Name] = ec2.TemplateNode(machine)
		}
	}
	return byName
}

func (l *liveCluster) classOfNode(node *corev1.Node) *cluster.NodeClass {
	return l.objects.classOf(l.objects.pools[node.Labels[cluster.NodePoolLabel]])
}

// sizedAs returns the nodes that have just the room that a class's new nodes of their types will have.
func (l *liveCluster) sizedAs(nodes []*corev1.Node, class *cluster.NodeClass) []*corev1.Node {
	return lists.Filter(nodes, func(node *corev1.Node) bool {
		claim := l.claims[node.Name]
		return sameSizes(l.classOfNode(node), class) && (claim == nil || !claim.Drifted)
	})
}

// sameSizes reports whether two classes leave the same room on a machine. Either may be nil.
func sameSizes(a, b *cluster.NodeClass) bool {
	return a != nil && b != nil && a.ImageFamily == b.ImageFamily && a.LocalDisks == b.LocalDisks &&
		slices.Equal(a.Disks, b.Disks) && reflect.DeepEqual(a.Kubelet, b.Kubelet)
}

// correct gives a template what running nodes of its type show.
func (l *liveCluster) correct(machine *corev1.Node, nodes []*corev1.Node, class *cluster.NodeClass) {
	p, listed := providerOf(class.NodeClassRef), len(machine.Labels) > 0
	for key, value := range nodes[0].Labels {
		_, has := machine.Labels[key]
		isShared := !slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return node.Labels[key] != value })
		if isShared && ((p.followsType(key) && !has) || (!listed && slices.Contains(typeKeys, key))) {
			machine.Labels[key] = value
		}
	}
	alike := l.sizedAs(nodes, class)
	if !listed && len(alike) == 0 {
		alike = nodes // Nothing else is known of the type.
	}
	if len(alike) == 0 {
		return
	}
	// Memory differs a little between machines of one type, and a node shows no devices until their plugin has started.
	model := slices.MinFunc(alike, func(a, b *corev1.Node) int { return a.Status.Allocatable.Memory().Cmp(*b.Status.Allocatable.Memory()) })
	observe := func(estimate corev1.ResourceList, observed ...corev1.ResourceList) corev1.ResourceList {
		list := corev1.ResourceList{}
		maps.Copy(list, estimate)
		for _, resources := range observed {
			for name, quantity := range resources {
				_, estimated := estimate[name]
				if !quantity.IsZero() && (estimated || !listed || slices.Contains(uncountedOnEC2, name)) {
					list[name] = quantity
				}
			}
		}
		return list
	}
	machine.Status.Allocatable = observe(machine.Status.Allocatable, model.Status.Allocatable)
	if listed {
		machine.Status.Capacity = observe(machine.Status.Capacity, model.Status.Capacity)
	} else {
		machine.Status.Capacity = observe(nil, model.Status.Allocatable, model.Status.Capacity)
	}
}

// followsType reports a label of the provider's whose value the machine type decides.
func (p provider) followsType(key string) bool {
	_, name, _ := strings.Cut(key, "/")
	ofType := strings.HasPrefix(name, "instance-") || strings.HasPrefix(name, "sku-")
	return p.isOwnKey(key) && ofType && !isTenancy(key)
}

func addOlderKeys(labels map[string]string) {
	for present, older := range olderKeys {
		if value, has := labels[present]; has {
			labels[older] = value
		}
	}
}

// hasExpressions reports settings that only Karpenter can work out.
func hasExpressions(kubelet cluster.NodeClassKubelet) bool {
	isExpression := func(text string) bool {
		_, err := resource.ParseQuantity(text)
		return err != nil
	}
	reserved := slices.AppendSeq(slices.Collect(maps.Values(kubelet.KubeReserved)), maps.Values(kubelet.SystemReserved))
	return (kubelet.MaxPods != nil && kubelet.MaxPods.StrVal != "") || slices.ContainsFunc(reserved, isExpression)
}
