//go:build peer

package scheduler

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/kube"
)

// verdict is what the check says about placement.
type verdict struct {
	// blocked counts each workload's pods that are said to have no place.
	blocked map[string]int
	// shared counts more such pods, which may be any of the rivals'.
	shared int
	rivals map[string]bool
	// unsure holds the workloads of which it cannot tell, and tight says that
	// for some the reason is the scheduler's order.
	unsure   map[string]bool
	tight    bool
	findings []impact.Finding
}

var (
	// podCount ends each cause in a finding's message.
	podCount = regexp.MustCompile(`\((\d+) pods?\)`)
	// sharedCount is in the cause that several workloads have in common.
	sharedCount = regexp.MustCompile(`at least (\d+) `)
	// onlyImages matches a doubt that says nothing of placement, and so excuses no Pending pod.
	onlyImages = regexp.MustCompile(`^([^;]*container images[^;]*(; |$))+$`)
)

func (v verdict) blocks() bool { return len(v.blocked)+len(v.rivals) > 0 }

// predict asks the check about the change, before any of it is made.
func (t *trial) predict() verdict {
	v := verdict{blocked: map[string]int{}, rivals: map[string]bool{}, unsure: map[string]bool{}}
	for _, result := range impact.Check(t.snapshot(), t.plannedPools()) {
		for _, finding := range result.Findings {
			name := strings.TrimPrefix(finding.Object, ownerKind+"/"+t.name+"/")
			switch finding.Code {
			case v1.Unschedulable, v1.NoCapacity:
				counts := podCount.FindAllStringSubmatch(finding.Message, -1)
				if shared := sharedCount.FindStringSubmatch(finding.Message); shared != nil {
					pods, err := strconv.Atoi(shared[1])
					t.must(err)
					v.shared, v.rivals[name] = max(v.shared, pods), true
				} else if counts == nil {
					t.t.Fatalf("this blocker does not say how many pods have no place: %+v", finding)
				}
				for _, count := range counts {
					pods, err := strconv.Atoi(count[1])
					t.must(err)
					v.blocked[name] += pods
				}
			case v1.NotSimulated:
				if onlyImages.MatchString(finding.Message) {
					continue
				}
				v.unsure[name] = true
				v.tight = v.tight || strings.Contains(finding.Message, "depends on the order")
			default:
				continue
			}
			v.findings = append(v.findings, finding)
		}
	}
	return v
}

// snapshot reads the cluster as the product does, and leaves out the other scenarios.
func (t *trial) snapshot() *cluster.Snapshot {
	reader := kube.New("rig", t.client)
	nodes, err := reader.Nodes(t.ctx)
	t.must(err)
	s, err := reader.ReadSnapshot(t.ctx, slices.DeleteFunc(nodes, func(node *corev1.Node) bool { return node.Labels[caseLabel] != t.name }))
	t.must(err)
	s.Pods = slices.DeleteFunc(s.Pods, func(pod *cluster.Pod) bool { return pod.Namespace != t.name })
	s.DaemonSets = slices.DeleteFunc(s.DaemonSets, func(set *appsv1.DaemonSet) bool { return set.Namespace != t.name })
	return s
}

// plannedPools describes the change as a plan would.
func (t *trial) plannedPools() []impact.NodeGroupChange {
	var planned []impact.NodeGroupChange
	for i, p := range t.poolsAfter() {
		if p.foreign {
			continue
		}
		next := impact.NodeGroupChange{Name: "WorkerPool/rig/" + p.name, Nodes: t.members(p), Scaling: impact.Scaling{Count: p.count, Max: p.max}, SameKubelet: true, SameDisk: true}
		next.SameTypes = slices.Equal(p.machines, t.pools[i].machines)
		for _, m := range p.machines {
			for _, zone := range p.zones {
				shape := t.shape(p, m, zone)
				shape.Status.NodeInfo.KubeletVersion = t.version
				next.Templates = append(next.Templates, *shape)
			}
		}
		planned = append(planned, next)
	}
	main := &planned[0]
	main.Removal.Nodes, main.RemovedLabels = t.going(), t.dropped()
	main.NewTemplate = t.change.kind != "shrink" && t.change.kind != "deletion"
	if t.change.live {
		main.Relabelled = map[string]*corev1.Node{}
		for _, name := range main.Nodes {
			main.Relabelled[name] = t.node(name).DeepCopy()
			t.relabel(main.Relabelled[name])
		}
	}
	return planned
}
