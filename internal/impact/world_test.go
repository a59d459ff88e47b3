package impact_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact"
)

const (
	zoneLabel = corev1.LabelTopologyZone
	hostLabel = corev1.LabelHostname
	archLabel = corev1.LabelArchStable
	typeLabel = corev1.LabelInstanceTypeStable
)

type nodeEdit = func(*corev1.Node)

// world is a cluster and a plan for it.
type world struct {
	cluster.Snapshot
	changes []impact.NodeGroupChange
	// change is the first of changes.
	change *impact.NodeGroupChange
}

// newWorld has a pool that gets a new image, with node n0 in the first zone, n1 in the next, and so on.
func newWorld(zones ...string) *world {
	w := &world{changes: make([]impact.NodeGroupChange, 1, 4)}
	w.ServerVersion, w.change = "v1.34.1-eks-1", &w.changes[0]
	*w.change = impact.NodeGroupChange{
		Name: "WorkerPool/prod/web", Scaling: impact.Scaling{Count: len(zones), Max: len(zones)}, NewTemplate: true,
		SameKubelet: true, SameDisk: true,
	}
	for i, zone := range zones {
		w.Nodes = append(w.Nodes, newNode(fmt.Sprint("n", i), zone))
		w.change.Nodes = append(w.change.Nodes, w.Nodes[i].Name)
	}
	w.change.Removal.Nodes = w.change.Nodes
	w.change.Templates = templates(slices.Compact(slices.Sorted(slices.Values(zones))))
	return w
}

func newNode(name, zone string, edits ...nodeEdit) *corev1.Node {
	usual := []nodeEdit{f.Label(archLabel, "amd64"), f.Label(typeLabel, "m"), f.Label("tier", "web"), kubelet("v1.34.0")}
	return f.Node(name, zone, append(usual, edits...)...)
}

func templates(zones []string, edits ...nodeEdit) []corev1.Node {
	var all []corev1.Node
	for _, zone := range zones {
		all = append(all, *newNode("", zone, edits...))
	}
	return all
}

func kubelet(version string) nodeEdit {
	return func(node *corev1.Node) { node.Status.NodeInfo.KubeletVersion = version }
}

func withoutTier(node *corev1.Node) { delete(node.Labels, "tier") }

func ofType(name, has string) nodeEdit {
	return func(node *corev1.Node) {
		node.Labels[typeLabel] = name
		f.Has(has)(node)
	}
}

func healthy(pod *cluster.Pod) {
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
}

// run starts a Ready pod of a workload on each node of a list such as "n0 n0 n1".
func (w *world) run(app, nodes string, edits ...f.Edit) {
	for node := range strings.FieldsSeq(nodes) {
		pod := f.Pod(fmt.Sprint(app, "-", len(w.Pods)), node, append([]f.Edit{healthy}, edits...)...)
		w.Pods = append(w.Pods, cluster.Slim(pod))
	}
}

// runWithVolume starts a StatefulSet's pod with a volume in a zone.
func (w *world) runWithVolume(node, zone string, edits ...f.Edit) {
	name := fmt.Sprint("data", len(w.Volumes))
	w.Volumes = append(w.Volumes, f.Volume(name, zoneLabel, zone))
	w.Claims = f.Claims(w.Volumes)
	w.run("db", node, append(edits, f.OwnedBy("StatefulSet"), f.Mounts(name))...)
}

func (w *world) runDaemonSet(name, nodes string, edits ...f.Edit) {
	w.DaemonSets = append(w.DaemonSets, f.DaemonSet(name, edits...))
	w.run(name, nodes, append(edits, f.OwnedBy("DaemonSet"))...)
}

// editTemplates edits the nodes to come, and editNodes those that run now.
func (w *world) editTemplates(edits ...nodeEdit) {
	for i := range w.change.Templates {
		for _, edit := range edits {
			edit(&w.change.Templates[i])
		}
	}
}

func (w *world) editNodes(edits ...nodeEdit) {
	for _, node := range w.Nodes {
		for _, edit := range edits {
			edit(node)
		}
	}
}

func (w *world) size(count, most int) { w.change.Scaling.Count, w.change.Scaling.Max = count, most }

// relabel turns the plan into a live change.
func (w *world) relabel(edit nodeEdit) {
	w.change.Removal.Nodes, w.change.NewTemplate, w.change.Relabelled = nil, false, map[string]*corev1.Node{}
	w.editTemplates(edit)
	for _, node := range w.Nodes[:len(w.change.Nodes)] {
		w.change.Relabelled[node.Name] = node.DeepCopy()
		edit(w.change.Relabelled[node.Name])
	}
}

// findings maps "code name" to a part of the message.
type findings map[string]string

type checkCase struct {
	name string
	// edit changes a world with one node in zone a and one in b.
	edit func(w *world)
	want findings
}

// runCases demands exactly the wanted findings, the same on each run, and untouched input.
func runCases(t *testing.T, cases []checkCase) {
	t.Helper()
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			w, untouched := newWorld("a", "b"), newWorld("a", "b")
			tc.edit(w)
			tc.edit(untouched)
			results := impact.Check(&w.Snapshot, w.changes)
			if !reflect.DeepEqual(w, untouched) {
				t.Error("the input was modified")
			}
			if again := impact.Check(&w.Snapshot, w.changes); !reflect.DeepEqual(results, again) {
				t.Errorf("first %v, then %v", results, again)
			}
			missing := maps.Clone(tc.want)
			for _, result := range results {
				for _, got := range result.Findings {
					key := fmt.Sprint(got.Code, " ", got.Object[strings.LastIndex(got.Object, "/")+1:])
					if part, wanted := missing[key]; !wanted || !strings.Contains(got.Message, part) || got.Fix == "" {
						t.Errorf("got %+v, want %q", got, tc.want)
					}
					delete(missing, key)
				}
			}
			if len(missing) > 0 {
				t.Errorf("did not get %q", missing)
			}
		})
	}
}

// ago gives the snapshot a time, and returns an earlier one.
func (w *world) ago(age time.Duration) *metav1.Time {
	w.Time = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	return new(metav1.NewTime(w.Time.Add(-age)))
}

// midRoll has an earlier run mark the old nodes, and launch the node "new" in zone a.
func (w *world) midRoll() {
	w.rolled(1)
	w.editNodes(func(node *corev1.Node) {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, cluster.RolloutAnnotation, "taint")
	})
	w.Nodes, w.change.Nodes = append(w.Nodes, newNode("new", "a")), append(slices.Clone(w.change.Nodes), "new")
}
