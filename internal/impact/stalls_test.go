package impact_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact"
)

// rolled has Poolwright drain the nodes, with a surge.
func (w *world) rolled(surge int) { w.change.Removal.Turn, w.change.Removal.MaxSurge = 1, surge }

// onlyFirstNode leaves the pool with node n0, in zone a.
func (w *world) onlyFirstNode() {
	w.Nodes, w.change.Nodes, w.change.Removal.Nodes = w.Nodes[:1], w.change.Nodes[:1], w.change.Nodes[:1]
	w.change.Templates = w.change.Templates[:1]
	w.size(1, 1)
}

func TestDrainsThatStall(t *testing.T) {
	honour := func(c *corev1.TopologySpreadConstraint) { c.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor) }
	zoneRemoved := func(budget string, spread f.Edit) func(*world) {
		return func(w *world) {
			w.rolled(1)
			w.change.Templates = w.change.Templates[:1]
			w.run("api", strings.Repeat("n0 n1 ", 3), spread)
			if budget != "" {
				w.Budgets = append(w.Budgets, atMost(budget, 6, 6))
			}
		}
	}
	leftPending := func(w *world) {
		w.rolled(0)
		w.runWithVolume("n0", "a")
		w.runWithVolume("n1", "b")
		w.Pods[0].NodeName, w.Pods[0].Status.Conditions = "", nil
		w.Nodes, w.change.Nodes, w.change.Removal.Nodes, w.change.Removal.Successor = w.Nodes[1:], []string{"n1"}, []string{"n1"}, true
		w.Budgets = append(w.Budgets, atMost("1", 2, 1))
		w.Budgets[0].Spec.Selector = f.Selector("app=db")
	}
	alone := func(surge int, budget string) func(*world) {
		return func(w *world) {
			w.onlyFirstNode()
			w.rolled(surge)
			w.run("api", "n0 n0")
			w.Budgets = append(w.Budgets, atMost(budget, 2, 2))
		}
	}
	besideBarePod := func(surge int) func(*world) {
		return func(w *world) {
			w.onlyFirstNode()
			w.rolled(surge)
			w.run("api", "n0", f.Wants("cpu=3"), f.Priority(10))
			bare := f.Pod("bare", "other", f.Wants("cpu=2"), func(pod *cluster.Pod) { pod.OwnerReferences = nil })
			w.Nodes, w.Pods = append(w.Nodes, newNode("other", "a")), append(w.Pods, bare)
		}
	}
	runCases(t, []checkCase{
		{"a zone goes under a spread", zoneRemoved("1", f.Spreads(zoneLabel)), findings{"drain-stalls api": "the budget budget lets only 1 pod wait"}},
		{"with no budget", zoneRemoved("", f.Spreads(zoneLabel)), findings{"drain-stalls api": "the budget that is implied for it"}},
		{"with a budget that lets them all wait", zoneRemoved("3", f.Spreads(zoneLabel)), nil},
		{"with a spread that skips cordoned nodes", zoneRemoved("1", f.Spreads(zoneLabel, honour)), nil},
		{"no surge and no room", alone(0, "1"), findings{"drain-stalls api": "no Ready, uncordoned node"}},
		{"but all may wait", alone(0, "2"), nil},
		{"but with a surge", alone(1, "1"), nil},
		{"no surge, so that a pod preempts others in place of waiting", func(w *world) {
			besideBarePod(0)(w)
			w.Pods[1] = f.Pod("batch-0", "other", f.Wants("cpu=2"), healthy)
		}, findings{"preempted batch": "wait for a new node", "single-replica api": ""}},
		{"no surge, with room elsewhere", func(w *world) { w.rolled(0); w.run("api", "n0 n0 n1 n1") }, nil},
		{"replicas that must share a node", func(w *world) {
			w.rolled(1)
			w.run("api", "n0 n0", f.Near(hostLabel, "app=api"))
		}, findings{"drain-stalls api": "its affinity needs"}},
		{"a little more surge gets a spread over hosts through", func(w *world) {
			w.rolled(1)
			w.run("api", strings.Repeat("n0 n1 ", 4), f.Spreads(hostLabel))
			w.Budgets = append(w.Budgets, atMost("2", 8, 8))
		}, nil},
		{"the surge node comes in another zone than the volume's", func(w *world) {
			w.rolled(1)
			w.runWithVolume("n0", "a")
			w.runWithVolume("n1", "b")
		}, nil},
		{"a pod that can never be placed has used up the budget", func(w *world) {
			w.rolled(1)
			w.run("api", "n0 n1")
			w.Pods = append(w.Pods, f.Pod("api-9", "", f.Wants("cpu=99")))
			w.Budgets = append(w.Budgets, atMost("1", 3, 2))
		}, findings{"drain-stalls api": "is Pending and uses up the budget", "budget-exhausted budget": ""}},
		{"the budget does not miss the surge pod of a stuck update", func(w *world) {
			w.rolled(1)
			w.run("api", "n0 n1")
			w.Pods = append(w.Pods, f.Pod("api-9", "", f.Wants("cpu=99")))
			w.Budgets = append(w.Budgets, atMost("1", 2, 2))
		}, nil},
		{"the scheduler preempts a bare pod before the next node comes", besideBarePod(0),
			findings{"preempted bare": "be lost", "single-replica api": ""}},
		{"a surge spares it", besideBarePod(1), findings{"single-replica api": ""}},
		{"a rerun with no surge, whose Pending pod waits for a node in its zone", func(w *world) {
			leftPending(w)
			w.Nodes[0].Annotations = f.Labels("poolwright.dev/rollout=taint")
		}, findings{"budget-exhausted budget": ""}},
		{"the same after a stop, which takes the marks off the nodes", func(w *world) {
			leftPending(w)
			w.change.Removal.Resumed = true
		}, findings{"budget-exhausted budget": ""}},
		{"but a first run adds no such node", leftPending, findings{"drain-stalls db": "is Pending", "budget-exhausted budget": ""}},
		{"an extra node's drain stalls, and no other workload is blamed", func(w *world) {
			w.rolled(1)
			w.size(1, 1)
			w.editTemplates(func(node *corev1.Node) { node.Status.Conditions = nil }) // As a backend's are.
			w.run("api", "n0 n0 n1 n1", f.Spreads(hostLabel))
			w.run("web", "n0 n1 n1")
		}, findings{"drain-stalls api": "keeps its spread"}},
		{"placeholders give way", func(w *world) {
			w.rolled(0)
			w.run("api", "n0 n0 n1 n1", f.Wants("cpu=900m"))
			w.run("spare", "n0 n1", f.Wants("cpu=2"), f.Priority(-1))
		}, nil},
	})
}

func TestTheOrderOfPoolsMatters(t *testing.T) {
	swap := func(turn, otherTurn int) func(*world) {
		return func(w *world) {
			w.onlyFirstNode()
			w.editTemplates(withoutTier)
			w.change.RemovedLabels = []string{"tier"}
			w.run("api", "n0 n0", f.Selects("tier=web"))
			w.Nodes = append(w.Nodes, newNode("other", "a", withoutTier))
			w.changes = append(w.changes, impact.NodeGroupChange{
				Name: "WorkerPool/prod/other", Nodes: []string{"other"}, Templates: templates([]string{"a"}), NewTemplate: true,
				Removal: impact.Removal{Nodes: []string{"other"}, Turn: otherTurn, MaxSurge: 1}, Scaling: impact.Scaling{Count: 1, Max: 1},
			})
			w.change.Removal.Turn, w.change.Removal.MaxSurge = turn, 1
		}
	}
	runCases(t, []checkCase{
		{"the nodes that it needs come later", swap(1, 2), findings{"drain-stalls api": "needs tier=web"}},
		{"they come first", swap(2, 1), nil},
	})
}

func TestSharedDisks(t *testing.T) {
	sharing := func(nodes int, apps string, edit func(*corev1.PersistentVolume), edits ...f.Edit) func(*world) {
		return func(w *world) {
			w.onlyFirstNode()
			w.rolled(1)
			w.size(nodes, nodes)
			volume := f.Volume("data", zoneLabel, "a")
			volume.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
			edit(volume)
			w.Volumes = append(w.Volumes, volume)
			w.Claims = f.Claims(w.Volumes)
			for app := range strings.FieldsSeq(apps) {
				w.run(app, "n0", append(edits, f.Mounts("data"))...)
			}
		}
	}
	disk := func(*corev1.PersistentVolume) {}
	many := func(volume *corev1.PersistentVolume) { volume.Spec.AccessModes[0] = corev1.ReadWriteMany }
	share := func(volume *corev1.PersistentVolume) { volume.Spec.CSI.Driver = "efs.csi.aws.com" }
	single := findings{"single-replica db": "", "single-replica backup": ""}
	runCases(t, []checkCase{
		{"two workloads may part", sharing(3, "db backup", disk), findings{
			"shared-disk db": "shares the ReadWriteOnce", "shared-disk backup": "", "single-replica db": "", "single-replica backup": "",
		}},
		{"there is one node to go to", sharing(1, "db backup", disk), single},
		{"an affinity keeps them together", sharing(3, "db backup", disk, f.Near(hostLabel, "app=db")), single},
		{"many nodes may mount it", sharing(3, "db backup", many), single},
		{"it is a file share", sharing(3, "db backup", share), single},
		{"replicas move one at a time", sharing(1, "db db", disk), findings{"drain-stalls db": "cannot attach"}},
	})
}

func TestNodesMarkedToBeKept(t *testing.T) {
	const noScaleDown = "cluster-autoscaler.kubernetes.io/scale-down-disabled=true"
	marked := func(annotations string, shrink bool) func(*world) {
		return func(w *world) {
			w.Nodes[0].Annotations = f.Labels(annotations)
			if shrink {
				w.change.Removal.Nodes, w.change.NewTemplate = w.change.Nodes[:1], false
				w.size(1, 1)
			}
		}
	}
	runCases(t, []checkCase{
		{"in a shrink", marked(noScaleDown, true), findings{"do-not-evict n0": "asks to be kept"}},
		{"in a roll", marked(noScaleDown, false), findings{"protected-node n0": "its replacement will lack"}},
		{"in a roll that has launched its last node", func(w *world) {
			w.onlyFirstNode()
			marked(noScaleDown, false)(w)
			w.midRoll()
		}, findings{"protected-node n0": "its replacement will lack"}},
		{"against any disruption", marked("karpenter.sh/do-not-disrupt=true", false), findings{"do-not-evict n0": "do-not-disrupt"}},
		{"by an unfinished rollout", marked(noScaleDown+",poolwright.dev/rollout=shield", true), nil},
	})
}

// tightShrink has small pods that, if they come first, take the emptier node. That is the only one with room for the large pod.
func tightShrink(smallPods int) *world {
	w := newWorld("a", "a", "a")
	w.change.Removal.Nodes, w.change.NewTemplate = []string{"n0"}, false
	w.size(2, 2)
	w.run("small", strings.Repeat("n0 ", smallPods), f.Wants(fmt.Sprintf("cpu=%dm", 900/smallPods)), f.OwnedBy("Job"))
	w.run("large", "n0", f.Wants("cpu=2"))
	w.run("filler", "n1", f.Wants("cpu=2"))
	w.run("other", "n2", f.Wants("cpu=3"))
	return w
}

func TestATightFitBlocksOnlyWhereTheOrderIsNotOursToChoose(t *testing.T) {
	w := tightShrink(9)
	if findings := impact.Check(&w.Snapshot, w.changes)[0].Findings; !blocks(findings) {
		t.Errorf("nine orders in ten leave a pod Pending, and none of these blocks: %v", findings)
	}
	w.rolled(1)
	if findings := impact.Check(&w.Snapshot, w.changes)[0].Findings; blocks(findings) {
		t.Errorf("the roll would evict the large pod first, and yet: %v", findings)
	}
}

func TestTheOrderOfEvictions(t *testing.T) {
	first := func(w *world) (apps []string) {
		fit := impact.CheckFit(&w.Snapshot, impact.Drain{Nodes: []string{"n0"}})
		if fit.Problem != "" {
			t.Error(fit.Problem)
		}
		for _, pod := range fit.First {
			apps = append(apps, strings.Split(pod.Name, "-")[0])
		}
		return apps
	}
	w := tightShrink(3)
	if got := first(w); !slices.Equal(got, []string{"large"}) {
		t.Errorf("in a tight fit, %v go first", got)
	}

	w = tightShrink(1)
	w.Pods[0].Spec.NodeSelector = map[string]string{"tier": "web"}
	if got := first(w); !slices.Equal(got, []string{"large"}) {
		t.Errorf("where the small pod only looks the harder to place, %v go first", got)
	}

	w = tightShrink(3)
	w.Pods = w.Pods[:len(w.Pods)-1]
	if got := first(w); got != nil {
		t.Errorf("with room to spare, %v go first", got)
	}
}

func TestAJobsLastPodStallsADrainWithNoSurge(t *testing.T) {
	w := newWorld("a")
	w.rolled(0)
	w.run("batch", "n0 n0", f.OwnedBy("Job"))
	findings := impact.Check(&w.Snapshot, w.changes)[0].Findings
	if !slices.ContainsFunc(findings, func(finding impact.Finding) bool { return finding.Code == v1.DrainStalls }) {
		t.Errorf("its last pod is spared until the other has a node, which comes only after the drain: %v", findings)
	}
}
