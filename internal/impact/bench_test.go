package impact_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact"
)

// BenchmarkCheck changes one of five pools, in a cluster with 30 pods a node.
// The heap is what is in use as Check returns, with the snapshot and with garbage not yet collected.
func BenchmarkCheck(b *testing.B) {
	for _, change := range []struct {
		name    string
		edit    func(*world)
		blocked bool
	}{
		{"roll", func(*world) {}, false},
		{"halve", func(w *world) { w.size(w.change.Scaling.Count/2, w.change.Scaling.Count/2) }, true},
	} {
		for _, nodes := range []int{500, 5000} {
			b.Run(fmt.Sprintf("%s/pods=%d", change.name, 30*nodes), func(b *testing.B) {
				w := largeWorld(nodes)
				change.edit(w)
				runtime.GC()
				var heap uint64
				for b.Loop() {
					result := impact.Check(&w.Snapshot, w.changes)[0]
					if result.Pods != nodes/5*28 || blocks(result.Findings) != change.blocked {
						b.Fatalf("%d pods move, with %d findings", result.Pods, len(result.Findings))
					}
					var stats runtime.MemStats
					runtime.ReadMemStats(&stats)
					heap = max(heap, stats.HeapInuse)
				}
				b.ReportMetric(float64(heap)/1e6, "heap-MB")
			})
		}
	}
}

// largeWorld has two DaemonSets, and 28 more pods on each node. Half of those are
// in workloads of 12, and the others in workloads that span their pool.
func largeWorld(nodes int) *world {
	zones, perPool := []string{"a", "b", "c"}, nodes/5
	w := &world{changes: make([]impact.NodeGroupChange, 5)}
	w.ServerVersion, w.change = "v1.34.1", &w.changes[0]
	w.DaemonSets = append(w.DaemonSets, f.DaemonSet("cni", f.Wants("cpu=100m")), f.DaemonSet("log", f.Wants("cpu=100m")))
	replicas := map[string]int32{}
	for i := range nodes {
		pool, nth, name := &w.changes[i/perPool], i%perPool, fmt.Sprint("p", i/perPool)
		edits := []nodeEdit{f.Has("cpu=18,memory=64Gi"), f.Label("pool", name)}
		node := newNode(fmt.Sprintf("ip-10-0-%d.ec2.internal", i), zones[nth%3], edits...)
		w.Nodes = append(w.Nodes, node)
		if nth == 0 {
			*pool = impact.NodeGroupChange{
				Templates: templates(zones, edits...), Scaling: impact.Scaling{Count: perPool, Max: perPool}, SameKubelet: true,
				SameDisk: true,
			}
		}
		pool.Nodes = append(pool.Nodes, node.Name)
		for _, set := range w.DaemonSets {
			w.Pods = append(w.Pods, f.Pod(fmt.Sprint(set.Name, "-", i), node.Name, f.OwnedBy("DaemonSet"), f.Wants("cpu=100m")))
		}
		for slot := range 28 {
			workload := slot + slot/14*100*(nth/12)
			app := fmt.Sprint(name, "w", workload)
			pod := f.Pod(fmt.Sprint(app, "-", nth), node.Name, f.Wants(fmt.Sprintf("cpu=%dm,memory=1Gi", 300+workload*37%400)))
			if slot%2 == 0 {
				f.Selects("pool=" + name)(pod)
			}
			switch slot % 7 {
			case 0:
				f.Spreads(zoneLabel)(pod)
			case 1:
				f.Apart(hostLabel, "app="+app)(pod)
			case 2:
				w.Volumes = append(w.Volumes, f.Volume(pod.Name, zoneLabel, zones[nth%3]))
				f.Mounts(pod.Name)(pod)
			}
			if slot%3 == 0 {
				replicas[app]++
			}
			w.Pods = append(w.Pods, pod)
		}
	}
	slices.SortFunc(w.Pods, func(a, b *cluster.Pod) int { return strings.Compare(a.Name, b.Name) }) // As an API server lists them.
	decoder := cluster.PodDecoder{Interner: &cluster.Interner{}}
	for i, pod := range w.Pods {
		w.Pods[i] = realistic(&decoder, pod)
	}
	for app, count := range replicas {
		b := atMost("1", count, count)
		b.Name, b.Spec.Selector = app, f.Selector("app="+app)
		w.Budgets = append(w.Budgets, b)
	}
	w.Claims = f.Claims(w.Volumes)
	hasAccount := map[string]bool{}
	for _, pod := range w.Pods {
		if name := pod.Spec.ServiceAccountName; !hasAccount[name] {
			hasAccount[name] = true
			account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name}}
			w.ServiceAccounts = append(w.ServiceAccounts, account)
		}
	}
	w.change.Removal.Nodes, w.change.NewTemplate = w.change.Nodes, true
	w.rolled(len(w.change.Nodes) / 4)
	return w
}

// realistic adds what a running pod has on a real cluster. It goes through the
// wire format, so that pods share only what they do when they are read.
func realistic(decoder *cluster.PodDecoder, pod *cluster.Pod) *cluster.Pod {
	app, uid := pod.Labels["app"], types.UID("0b7f6e0e-3f0c-4d55-9a4e-5c1d2a7b8e90")
	pod.UID, pod.OwnerReferences[0].UID, pod.OwnerReferences[0].APIVersion = uid, uid, "apps/v1"
	pod.GenerateName, pod.ResourceVersion = app+"-", "123456789"
	pod.Labels = f.Labels("app=" + app + ",app.kubernetes.io/name=" + app +
		",app.kubernetes.io/managed-by=Helm,pod-template-hash=5d4f8c7b9,team=shop")
	pod.Annotations = f.Labels("prometheus.io/scrape=true")

	spec := pod.Spec
	spec.ServiceAccountName, spec.SchedulerName = app, corev1.DefaultSchedulerName
	spec.DNSPolicy, spec.RestartPolicy = corev1.DNSClusterFirst, corev1.RestartPolicyAlways
	spec.Priority, spec.TerminationGracePeriodSeconds = new(int32), new(int64(30))
	spec.Containers[0].Image = "registry.example.com/shop/" + app + ":2.14.3"
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
			Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
		})
	}

	pod.Status = cluster.PodStatus{Phase: corev1.PodRunning, StartTime: new(metav1.Unix(1e9, 0))}
	for _, kind := range []corev1.PodConditionType{
		corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled,
	} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue})
	}
	requests := spec.Containers[0].Resources.Requests
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: "main", AllocatedResources: requests, Resources: &corev1.ResourceRequirements{Requests: requests},
	}}

	wire, err := pod.ToV1().Marshal()
	if err == nil {
		pod, err = decoder.Decode(wire)
	}
	if err != nil {
		panic(err)
	}
	return pod
}
