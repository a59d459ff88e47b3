package impact_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/impact/schedule"
)

// sized returns a group with no nodes, which can launch 2, 4 or 8 CPUs in the zones a and b.
func sized(name, limits string, weight int) impact.NodeGroupChange {
	options := schedule.NodeOptions{Choices: []schedule.Choice{{{zoneLabel: "a"}, {zoneLabel: "b"}}, {{"group": name}}}}
	for _, cpus := range []string{"2", "4", "8"} {
		options.MachineTypes = append(options.MachineTypes, newNode("", "", ofType("c"+cpus, "cpu="+cpus)))
	}
	provisioner := &impact.Provisioner{Options: options, Limits: f.Resources(limits), Weight: weight}
	return impact.NodeGroupChange{Name: "NodePool/" + name, Scaling: impact.Scaling{SizedToPods: provisioner}}
}

// removeBeside takes the pool's nodes away for good, and adds some other groups.
func (w *world) removeBeside(groups ...impact.NodeGroupChange) {
	w.change.Templates, w.change.NewTemplate = nil, false
	w.size(0, 0)
	w.changes = append(w.changes, groups...)
}

func TestNodesThatAreSizedToThePods(t *testing.T) {
	three, apart := f.Wants("cpu=3"), f.Apart(hostLabel, "app=api")
	moves := func(limits string, edits ...f.Edit) func(*world) {
		return func(w *world) {
			w.removeBeside(sized("auto", limits, 0))
			w.api("n0 n1", "1", edits...)
		}
	}
	then := func(first func(*world), next func(*world)) func(*world) { return func(w *world) { first(w); next(w) } }
	besideOneThatStays := func(w *world) {
		w.Nodes = append(w.Nodes, newNode("full", "a", f.Cordoned))
		w.changes[1].Nodes = []string{"full"}
	}
	byWeight := func(weight int) func(*world) {
		return func(w *world) {
			w.removeBeside(sized("scarce", "nodes=2", weight), sized("plenty", "", 5))
			w.by(allAtOnce, 0)
			w.Nodes = append(w.Nodes, newNode("stays", "a", f.Cordoned))
			w.api("n0 n1 stays", "", three, apart)
			w.run("db", "n0 n1 stays", f.Selects("group=scarce"), f.Apart(hostLabel, "app=api"))
		}
	}
	runCases(t, []checkCase{
		{"the best type counts", moves("", three), nil},
		{"none is large enough", moves("", f.Wants("cpu=9")), findings{"unschedulable api": "9 CPU"}},
		{"nor beside a DaemonSet", then(moves("", f.Wants("cpu=7")), func(w *world) { w.runDaemonSet("logs", "", f.Wants("cpu=2")) }),
			findings{"unschedulable api": "7 CPU"}},
		{"pods share a node to stay within the limits", moves("cpu=8", three), nil},
		{"unless they keep apart", moves("cpu=3", f.Wants("cpu=1"), apart), findings{"no-capacity api": ""}},
		{"other pods may use up more of a limit", func(w *world) {
			w.removeBeside(sized("auto", "cpu=16", 0))
			w.by(oneByOne, 0)
			w.run("db", "n0", f.Wants("cpu=1"))
			w.api("n1 n1 n1", "", f.Wants("cpu=5"))
		}, findings{
			"no-capacity api": "(1 pod)", "not-simulated api": "up to 1 more pod",
			"not-simulated db": "so tight", "single-replica db": "", "workload-down api": "",
		}},
		{"the nodes that stay count", then(moves("cpu=11", three), besideOneThatStays), findings{"no-capacity api": "limits of NodePool/auto"}},
		{"and leave just enough", then(moves("cpu=12", three), besideOneThatStays), nil},
		{"the heavier group is tried first", byWeight(1), nil},
		{"and so may be used up", byWeight(9), findings{"not-simulated db": "so tight"}},
		{"a pod of the lowest priority gets a node", moves("", three, f.Priority(-100)), nil},
		{"another tool's drains", then(moves("", three), func(w *world) { w.by(oneByOne, 0) }), nil},
		{"our own", then(moves("", three), func(w *world) { w.rolled(0) }), nil},
		{"no node comes in a zone that is lost", func(w *world) {
			w.removeBeside(sized("auto", "", 0))
			w.by(impact.Tool{Method: impact.Loses}, 0)
			w.change.Removal.Nodes = []string{"n0"}
			w.api("n0 n1", "", f.Apart(zoneLabel, "app=api"))
		}, findings{"no-capacity api": zoneLabel}},
	})
}

func TestBatchesOfPodsUnderLimits(t *testing.T) {
	three, apart := f.Wants("cpu=3"), f.Apart(hostLabel, "app=api")
	// moves takes away the pods of some nodes. With no tool, the nodes go in our own roll.
	moves := func(tool *impact.Tool, limits, nodes, maxUnavailable string, edits ...f.Edit) func(*world) {
		return func(w *world) {
			w.removeBeside(sized("auto", limits, 0))
			w.Nodes = append(w.Nodes, newNode("stays", "a", f.Cordoned))
			w.api(nodes+" stays", maxUnavailable, edits...)
			if w.rolled(0); tool != nil {
				w.change.Removal.Turn = 0
				w.by(*tool, 0)
			}
		}
	}
	karpenter, drift := impact.Tool{LaunchesAhead: true}, impact.Tool{LaunchesAhead: true, AtOnce: 2}
	blocked, warned := findings{"no-capacity api": "limits of NodePool/auto"}, findings{"not-simulated api": "goes past it only if"}
	ownNodes := func(tool impact.Tool) func(*world) {
		return func(w *world) {
			moves(&tool, "nodes=2", "n0 n1 n1", "", three, f.Listens("", 80, corev1.ProtocolTCP))(w)
			w.changes[1].Nodes = w.change.Nodes
		}
	}
	runCases(t, []checkCase{
		{"pods that come together share a node", moves(&allAtOnce, "nodes=1", "n0 n1", "", three), nil},
		{"but the first of a roll gets one of its own size", moves(&oneByOne, "nodes=1", "n0 n1", "", three), blocked},
		{"as does the first that a budget lets go", moves(&allAtOnce, "nodes=1", "n0 n1", "1", three), blocked},
		{"a roll with a node for each", moves(&oneByOne, "nodes=2", "n0 n1", "", three), nil},
		{"small nodes may use up a limit on CPU", func(w *world) {
			moves(&oneByOne, "cpu=8", "n0 n1", "", f.Wants("cpu=2500m"))(w)
			w.Nodes = append(w.Nodes, newNode("n2", "a"))
			w.change.Nodes = append(w.change.Nodes, "n2")
			w.change.Removal.Nodes = w.change.Nodes
			w.run("api", "n2", f.Wants("cpu=2500m"))
		}, findings{"not-simulated api": "so tight"}},

		{"one batch goes past a limit on nodes", moves(&allAtOnce, "nodes=1", "n0 n1", "", three, apart), warned},
		{"another tool's roll does not", moves(&oneByOne, "nodes=1", "n0 n1", "", three, apart), blocked},
		{"nor does ours", moves(nil, "nodes=1", "n0 n1", "", three, apart), blocked},
		{"nor a drift, whatever its budget", moves(&drift, "nodes=1", "n0 n1", "", three, apart), blocked},
		{"nor pods that a budget lets go in turn", moves(&allAtOnce, "nodes=1", "n0 n1", "1", three, apart), blocked},
		{"which Karpenter's own drain does not wait for", moves(&karpenter, "nodes=1", "n0 n1", "1", three, apart), warned},
		{"a roll's last batch goes past it", moves(&oneByOne, "nodes=3", "n0 n0 n1 n1", "", apart), warned},
		{"unless the one before has reached it", moves(&oneByOne, "nodes=2", "n0 n0 n1 n1", "", apart),
			findings{"no-capacity api": "(2 pods)"}},
		{"drained nodes keep their pool at its limit", ownNodes(allAtOnce), blocked},
		{"but not those that Karpenter deletes", ownNodes(karpenter), warned},
	})
}

func TestCheckFitCountsNodesThatAreSizedToThePods(t *testing.T) {
	w := newWorld("a")
	w.api("n0 n0", "1", f.Wants("cpu=2"))
	for limits, want := range map[string]string{"cpu=4": "", "cpu=3": "does not fit"} {
		fit := impact.CheckFit(&w.Snapshot, impact.Drain{Nodes: []string{"n0"}, Growth: []impact.NodeGroupChange{sized("auto", limits, 0)}})
		if (fit.Problem == "") != (want == "") || !strings.Contains(fit.Problem, want) {
			t.Errorf("%s: got %q, want %q", limits, fit.Problem, want)
		}
	}
	w.Pods = []*cluster.Pod{f.Pod("api-0", "", f.Wants("cpu=6"))}
	for limits, want := range map[string]bool{"cpu=8": true, "cpu=7": false} {
		if got := impact.WouldSchedule(&w.Snapshot, w.Pods, nil, nil, sized("auto", limits, 0)); got != want {
			t.Errorf("%s: a Pending pod would schedule: %v", limits, got)
		}
	}
}

func TestCheckFitCountsNoNodeForATermThatKarpenterDrops(t *testing.T) {
	group := sized("auto", "", 0)
	group.Scaling.SizedToPods.Options.Taints = []corev1.Taint{{Key: "batch", Effect: corev1.TaintEffectPreferNoSchedule}}
	for terms, fits := range map[[2]string]bool{{"other", "auto"}: true, {"auto", "other"}: false} {
		w := newWorld("a")
		w.api("n0", "", f.Requires(f.Term("group", "In", terms[0]), f.Term("group", "In", terms[1])))
		fit := impact.CheckFit(&w.Snapshot, impact.Drain{Nodes: []string{"n0"}, Growth: []impact.NodeGroupChange{group}})
		if (fit.Problem == "") != fits {
			t.Errorf("%v: got %q", terms, fit.Problem)
		}
	}
}
