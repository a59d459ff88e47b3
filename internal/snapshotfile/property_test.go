package snapshotfile

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/poolwright/poolwright/internal/checker"
	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/source"
	"github.com/poolwright/poolwright/internal/source/drain"
)

func withVolume(source corev1.VolumeSource) f.Edit {
	return func(pod *cluster.Pod) {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "data", VolumeSource: *source.DeepCopy()})
		pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data", SubPath: "mine"}}
	}
}

// podTraits include each that is told by something empty, which JSON is apt to lose.
var podTraits = []f.Edit{
	f.Wants("cpu=1500m"), f.Wants("memory=7.5Gi"), f.Selects(corev1.LabelTopologyZone + "=a"), f.Tolerates("dedicated"),
	f.Spreads(corev1.LabelTopologyZone), f.Apart(corev1.LabelHostname, ""), f.Near(corev1.LabelHostname, "app=w0"),
	f.Listens("", 80, corev1.ProtocolTCP), f.Requires(corev1.NodeSelectorTerm{}), f.Priority(0), f.Priority(-5), f.Priority(1000),
	f.OwnedBy("StatefulSet"), f.OwnedBy("Job"), f.Mounts("disk"),
	f.Annotated("karpenter.sh/do-not-disrupt=true,other=x"), f.Annotated(corev1.MirrorPodAnnotationKey + "="),
	withVolume(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}),
	withVolume(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/srv"}}),
	withVolume(corev1.VolumeSource{ISCSI: &corev1.ISCSIVolumeSource{IQN: "iqn"}}),
	func(pod *cluster.Pod) { pod.Spec.Containers[0].Args = []string{"--leader-elect"} },
	func(pod *cluster.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(7200)) },
	func(pod *cluster.Pod) { pod.Status.Conditions[0].Status = corev1.ConditionFalse },
	func(pod *cluster.Pod) { pod.DeletionTimestamp = new(metav1.NewTime(someTime.Add(-time.Hour))) },
}

var nodeTraits = []func(*corev1.Node){
	f.Cordoned, f.Tainted("dedicated", corev1.TaintEffectNoSchedule), f.Has("cpu=2"),
	func(node *corev1.Node) { node.Annotations = f.Labels(cluster.ScaleDownDisabled + "=true,other=x") },
	func(node *corev1.Node) { node.Annotations = f.Labels("karpenter.sh/do-not-disrupt=true") },
}

// generateCluster returns objects as the API server would send them.
func generateCluster(t *rapid.T) *cluster.Snapshot {
	s := &cluster.Snapshot{Time: someTime, ServerVersion: "v1.34.1"}
	for i := range rapid.IntRange(2, 4).Draw(t, "nodes") {
		traits := rapid.SliceOfN(rapid.SampledFrom(nodeTraits), 0, 1).Draw(t, "node")
		s.Nodes = append(s.Nodes, f.Node(fmt.Sprint("n", i), []string{"a", "b"}[i%2], append(traits, f.Label(source.EKSLabel, "web"))...))
	}
	if rapid.Bool().Draw(t, "autoscaled") {
		s.AutoscalerGroups = []cluster.AutoscalerGroup{{Name: "eks-web-0a1b2c3d-7f2e-11ee-b962-0242ac120002", Max: 4, Reported: someTime}}
	}
	s.Volumes = []*corev1.PersistentVolume{f.Volume("disk", corev1.LabelTopologyZone, "a")}
	s.Volumes[0].Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	s.Claims = f.Claims(s.Volumes)
	s.Unread = rapid.SliceOfN(rapid.SampledFrom([]cluster.Resource{cluster.Quotas, cluster.AutoscalerStatus}), 0, 1).Draw(t, "unread")
	ready := func(pod *cluster.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, Message: "text"}}
	}
	for w := range rapid.IntRange(1, 3).Draw(t, "workloads") {
		traits := append([]f.Edit{ready}, rapid.SliceOfN(rapid.SampledFrom(podTraits), 0, 3).Draw(t, "traits")...)
		nodes := rapid.SliceOfN(rapid.SampledFrom(source.Names(s.Nodes)), 1, 3).Draw(t, "placement")
		for i, node := range nodes {
			s.Pods = append(s.Pods, f.Pod(fmt.Sprint("w", w, "-", i), node, traits...))
		}
		// An empty selector covers the whole namespace, and a missing one nothing.
		selectors := []*metav1.LabelSelector{f.Selector(fmt.Sprint("app=w", w)), {}, nil}
		budget := f.Budget("", int32(len(nodes)), 0)
		budget.Name, budget.Spec.Selector = fmt.Sprint("w", w), rapid.SampledFrom(selectors).Draw(t, "selector")
		budget.Spec.MaxUnavailable = new(intstr.Parse(rapid.SampledFrom([]string{"0", "1", "50%"}).Draw(t, "maxUnavailable")))
		s.Budgets = append(s.Budgets, budget)
	}
	return s
}

func TestASnapshotGivesTheFindingsOfItsCluster(t *testing.T) {
	codes := map[string]bool{}
	rapid.Check(t, func(t *rapid.T) {
		live := generateCluster(t)
		describe := rapid.SampledFrom([]func(*cluster.Snapshot) ([]source.Change, error){
			drain.EachGroup,
			func(s *cluster.Snapshot) ([]source.Change, error) { return drain.Named(s, []string{"n0"}) },
			func(s *cluster.Snapshot) ([]source.Change, error) { return drain.Zone(s, "a") },
		}).Draw(t, "change")
		judge := func(s *cluster.Snapshot) any {
			changes, err := describe(s)
			must(t, err)
			result := checker.Check(t.Context(), checker.Request{Snapshot: s, Changes: changes})
			for _, finding := range result.Resources[0].Impact.Findings {
				codes[string(finding.Code)] = true
			}
			return result.Resources
		}
		want := judge(live)
		slimAll(live)
		if got := judge(roundTrip(t, live)); !reflect.DeepEqual(got, want) {
			t.Fatalf("the snapshot gives\n%+v\nand the cluster\n%+v", got, want)
		}
	})
	if len(codes) < 5 {
		t.Errorf("the clusters gave only the findings %v", codes)
	}
}
