package schedule

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
)

const anyAddress = "0.0.0.0"

// hostPorts returns the ports that a pod holds for as long as it runs, with their defaults.
func hostPorts(pod *cluster.Pod) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	collect := func(container *corev1.Container) {
		for _, port := range container.Ports {
			if port.HostPort > 0 {
				ports = append(ports, corev1.ContainerPort{
					HostPort: port.HostPort,
					HostIP:   cmp.Or(port.HostIP, anyAddress),
					Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP),
				})
			}
		}
	}
	for i := range pod.Spec.InitContainers {
		if container := &pod.Spec.InitContainers[i]; isSidecar(container) {
			collect(container)
		}
	}
	for i := range pod.Spec.Containers {
		collect(&pod.Spec.Containers[i])
	}
	return ports
}

func (n *Node) countPorts(ports []corev1.ContainerPort, sign int) {
	for _, port := range ports {
		if n.ports == nil {
			n.ports = map[corev1.ContainerPort]int{}
		}
		addCount(n.ports, port, sign)
	}
}

func (n *Node) portTaken(port corev1.ContainerPort) bool {
	for used := range n.ports {
		if portsConflict(used, port) {
			return true
		}
	}
	return false
}

func portsConflict(a, b corev1.ContainerPort) bool {
	return a.HostPort == b.HostPort && a.Protocol == b.Protocol &&
		(a.HostIP == b.HostIP || a.HostIP == anyAddress || b.HostIP == anyAddress)
}
