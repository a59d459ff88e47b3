package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwright/poolwright/internal/cluster"
)

// rejections are a workload's pods that the kubelets of new nodes have refused or evicted, as
// for a sysctl that they forbid or a disk that is full. Such a pod fails for good, and never restarts.
type rejections struct {
	pods        map[types.UID]bool
	last        *cluster.Pod
	since, till time.Time
}

func (m *Monitor) noteRejection(pod *cluster.Pod) {
	name := cluster.Workload(pod)
	r := cmp.Or(m.rejections[name], &rejections{pods: map[types.UID]bool{}, since: time.Now()})
	if !r.pods[pod.UID] {
		r.pods[pod.UID], r.last, r.till = true, pod, time.Now()
	}
	m.rejections[name] = r
}

// keepsRejecting fails for a workload that new nodes go on rejecting. A few
// rejections at once prove nothing: the scheduler and a new kubelet often race.
func (m *Monitor) keepsRejecting() Result {
	var result Result
	for name, r := range m.rejections {
		persistent := len(r.pods) >= maxRestarts && r.till.Sub(r.since) >= min(settleTime, m.options.ReadyTimeout/2)
		proven := slices.Contains(m.baseline.Workloads[name].Revisions, cluster.Revision(r.last))
		switch {
		case m.missing(name) <= 0:
			r.since = time.Now()
		case persistent && proven:
			problem := podProblem(r.last, fmt.Sprintf("was rejected by the kubelet, as %d others were (%s: %s)",
				len(r.pods)-1, r.last.Status.Reason, r.last.Status.Message))
			problem.NewNodesAtFault = true
			result = first(result, Result{Fail, problem})
		}
	}
	return result
}
