package schedule

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/poolwright/poolwright/internal/cluster"
)

// These resources have fixed numbers. Others are numbered as pods ask for them.
const (
	podSlots = iota
	addresses
	cpu
	memory
)

// podAddress is no resource to the scheduler, but a pod that gets none never starts. Only a template node limits it.
const (
	podAddress         = corev1.ResourceName(cluster.PodAddresses)
	unlimitedAddresses = 1 << 20
)

// requestList is a pod's non-zero requests, with one pod slot, sorted by resource number.
type requestList []amount

// amount is in thousandths for CPU, and in whole units otherwise.
type amount struct {
	resource int
	value    int64
}

// resources numbers the resource names, so that amounts can be kept in slices.
type resources struct {
	names []corev1.ResourceName
	// lastOfSize saves adding up the same requests again, since many workloads are of one size.
	lastOfSize map[roughSize]cachedRequests
}

// roughSize tells most pods of different sizes apart.
type roughSize struct {
	containers  int
	cpu, memory int64
}

func roughSizeOf(spec *corev1.PodSpec) roughSize {
	size := roughSize{containers: len(spec.InitContainers) + len(spec.Containers)}
	for i := range spec.Containers {
		cpu, memory := spec.Containers[i].Resources.Requests[corev1.ResourceCPU], spec.Containers[i].Resources.Requests[corev1.ResourceMemory]
		size.cpu, size.memory = size.cpu+cpu.MilliValue(), size.memory+memory.Value()
	}
	return size
}

type cachedRequests struct {
	spec      *corev1.PodSpec
	requested requestList
	nonZero   nonZeroRequests
}

// nonZeroRequests is what the scheduler scores by: a container that asks for no CPU or memory counts as asking for a little.
type nonZeroRequests struct{ cpu, memory int64 }

var defaultRequests = corev1.ResourceList{
	corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("200Mi"),
}

func nonZeroOf(pod *cluster.Pod, requested requestList) nonZeroRequests {
	omitsOne := func(c corev1.Container) bool {
		_, hasCPU := c.Resources.Requests[corev1.ResourceCPU]
		_, hasMemory := c.Resources.Requests[corev1.ResourceMemory]
		return !hasCPU || !hasMemory
	}
	if !slices.ContainsFunc(pod.Spec.Containers, omitsOne) && !slices.ContainsFunc(pod.Spec.InitContainers, omitsOne) {
		return nonZeroRequests{requested.get(cpu), requested.get(memory)}
	}
	requests := resourcehelper.PodRequests(pod.ToV1(), resourcehelper.PodResourcesOptions{NonMissingContainerRequests: defaultRequests})
	return nonZeroRequests{requests.Cpu().MilliValue(), requests.Memory().Value()}
}

func newResources() resources {
	return resources{
		names: []corev1.ResourceName{
			podSlots: corev1.ResourcePods, addresses: podAddress, cpu: corev1.ResourceCPU, memory: corev1.ResourceMemory,
		},
		lastOfSize: map[roughSize]cachedRequests{},
	}
}

func (rs *resources) requestedBy(pod *cluster.Pod) (requestList, nonZeroRequests) {
	key := roughSizeOf(pod.Spec)
	last, ok := rs.lastOfSize[key]
	if !ok || !sameRequests(last.spec, pod.Spec) {
		requested := rs.convert(pod.Spec, resourcehelper.PodRequests(pod.ToV1(), resourcehelper.PodResourcesOptions{}))
		last = cachedRequests{pod.Spec, requested, nonZeroOf(pod, requested)}
		rs.lastOfSize[key] = last
	}
	return last.requested, last.nonZero
}

// heldInResize returns what a pod takes up while it is being resized, and otherwise nil.
func (rs *resources) heldInResize(pod *cluster.Pod) *requestList {
	if resizing(pod.Spec.Containers, pod.Status.ContainerStatuses) || resizing(pod.Spec.InitContainers, pod.Status.InitContainerStatuses) {
		return new(rs.convert(pod.Spec, resourcehelper.PodRequests(pod.ToV1(), resourcehelper.PodResourcesOptions{UseStatusResources: true})))
	}
	return nil
}

func sameRequests(a, b *corev1.PodSpec) bool {
	same := func(a, b corev1.Container) bool {
		return isSidecar(&a) == isSidecar(&b) && maps.Equal(a.Resources.Requests, b.Resources.Requests)
	}
	return a.Resources == nil && b.Resources == nil && a.HostNetwork == b.HostNetwork && maps.Equal(a.Overhead, b.Overhead) &&
		slices.EqualFunc(a.Containers, b.Containers, same) && slices.EqualFunc(a.InitContainers, b.InitContainers, same)
}

func resizing(containers []corev1.Container, statuses []corev1.ContainerStatus) bool {
	return slices.ContainsFunc(statuses, func(status corev1.ContainerStatus) bool { return cluster.ContainerResizing(containers, status) })
}

func isSidecar(container *corev1.Container) bool {
	return container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

func (rs *resources) convert(spec *corev1.PodSpec, requests corev1.ResourceList) requestList {
	d := requestList{{podSlots, 1}}
	if cluster.UsesPodAddress(spec) {
		d = append(d, amount{addresses, 1})
	}
	for name, quantity := range requests {
		if quantity.IsZero() {
			continue
		}
		if !slices.Contains(rs.names, name) {
			rs.names = append(rs.names, name)
		}
		number := slices.Index(rs.names, name)
		d = append(d, amount{number, toInt64(number, quantity)})
	}
	slices.SortFunc(d, func(a, b amount) int { return a.resource - b.resource })
	return d
}

func (rs *resources) allocatable(node *corev1.Node) []int64 {
	values := make([]int64, len(rs.names))
	for number, name := range rs.names {
		values[number] = toInt64(number, node.Status.Allocatable[name])
	}
	values[addresses] = unlimitedAddresses
	if limit, limited := cluster.PodAddresses.Of(node); limited {
		values[addresses] = int64(limit)
	}
	return values
}

func toInt64(number int, quantity resource.Quantity) int64 {
	if number == cpu {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

// short returns the requests that exceed what is free.
func (rs *resources) short(d requestList, free []int64) corev1.ResourceList {
	short := corev1.ResourceList{}
	for _, a := range d {
		name := rs.names[a.resource]
		switch {
		case a.value <= free[a.resource]:
		case a.resource == cpu:
			short[name] = *resource.NewMilliQuantity(a.value, resource.DecimalSI)
		case looksBinary(a.value):
			short[name] = *resource.NewQuantity(a.value, resource.BinarySI)
		default:
			short[name] = *resource.NewQuantity(a.value, resource.DecimalSI)
		}
	}
	return short
}

// looksBinary guesses whether an amount was written with a suffix such as Mi, rather than M.
func looksBinary(value int64) bool {
	return value%(1<<20) == 0 || (value%1024 == 0 && value%1_000_000 != 0)
}

func (d requestList) within(free []int64) bool {
	for _, a := range d {
		if a.value > free[a.resource] {
			return false
		}
	}
	return true
}

func (d requestList) addTo(amounts []int64, sign int) {
	for _, a := range d {
		amounts[a.resource] += int64(sign) * a.value
	}
}

func (d requestList) get(number int) int64 {
	for _, a := range d {
		if a.resource == number {
			return a.value
		}
	}
	return 0
}
