package kube

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
)

// isLastOfSeveral reports whether evicting the pod would leave a workload of
// several replicas with none Ready.
func (d *drain) isLastOfSeveral(pod *cluster.Pod) bool {
	owner, workload := metav1.GetControllerOf(pod), cluster.Workload(pod)
	if owner == nil || !cluster.PodReady(pod) || cluster.NodeAgent(pod) || d.allowances(workload).Cover(v1.Unhealthy, workload) {
		return false
	}
	several, mayStayPending := d.replicated[workload], cluster.MayStayPending(d.allowances(workload), workload) || cluster.Expendable(pod)
	for _, other := range toEvict(d.PodsOf(workload)) {
		if other.UID != pod.UID {
			several, d.replicated[workload] = true, true
			// Waiting is in vain if the user has accepted that the others have no place.
			if (cluster.PodReady(other) && !d.Terminating(other)) || (mayStayPending && cluster.PodUnschedulable(other)) {
				return false
			}
		}
	}
	// Between one pod's end and the next one's creation, only the controller knows.
	if controller, found := d.Controller(workload); found {
		return controller.Replicas > 1
	}
	return several && (owner.Kind != "Job" || len(toEvict(d.PodsOf(workload))) > 1)
}
