package impact_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact"
)

const (
	gkeName = "cloud.google.com/gke-nodepool"
	eksName = "eks.amazonaws.com/nodegroup"
)

// setCloudName calls the pool web in its cloud today, and gives it a name for afterwards.
func (w *world) setCloudName(key, afterwards string) {
	w.editNodes(f.Label(key, "web"), f.Label(v1.PoolLabel, "web"))
	w.editTemplates(f.Label(key, afterwards), f.Label(v1.PoolLabel, "web"))
	w.change.CloudLabels = catalog.CloudLabels(w.change.Templates)
}

func affine(required bool, key string, operator corev1.NodeSelectorOperator, values ...string) f.Edit {
	return func(pod *cluster.Pod) {
		term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
		affinity := &corev1.NodeAffinity{}
		if required {
			affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{term},
			}
		} else {
			affinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: term}}
		}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: affinity}
	}
}

func TestSelectingTheCloudName(t *testing.T) {
	for _, key := range []string{gkeName, eksName} {
		running := func(afterwards string, edit f.Edit) func(*world) {
			return func(w *world) {
				w.setCloudName(key, afterwards)
				w.run("api", "n0 n1", edit)
			}
		}
		selects := findings{"selects-cloud-name api": "selects " + key + "=web, so any replacement"}
		prefers := findings{"selects-cloud-name api": "prefers " + key + "=web"}
		runCases(t, []checkCase{
			{"selector, in a roll", running("web", f.Selects(key+"=web")), selects},
			{"affinity, in a roll", running("web", affine(true, key, corev1.NodeSelectorOpIn, "db", "web")), selects},
			{"selector, in a live change", func(w *world) { running("web", f.Selects(key+"=web"))(w); w.relabel(withoutTier) }, selects},
			{"preference, in a roll", running("web", affine(false, key, corev1.NodeSelectorOpIn, "web")), prefers},
			{"preference, with a successor", running("web-1a2b3", affine(false, key, corev1.NodeSelectorOpIn, "web")), prefers},
			{
				"selector, with a successor", running("web-1a2b3", f.Selects(key+"=web")),
				findings{"unschedulable api": "needs " + key + "=web"},
			},
			{"the pool label", running("web-1a2b3", f.Selects(v1.PoolLabel+"=web")), nil},
			{"any pool", running("web-1a2b3", affine(true, key, corev1.NodeSelectorOpExists)), nil},
			{"another pool, which the plan leaves alone", func(w *world) {
				w.setCloudName(key, "web")
				w.Nodes = append(w.Nodes, newNode("other", "a", f.Label(key, "db")))
				w.changes = append(w.changes, impact.NodeGroupChange{
					Nodes: []string{"other"}, Templates: templates([]string{"a"}, f.Label(key, "db")),
					Scaling: impact.Scaling{Count: 1, Max: 1}, CloudLabels: w.change.CloudLabels,
				})
				w.run("db", "other", f.Selects(key+"=db"))
			}, nil},
		})
	}
}

func TestTheFixForACloudNameIsThePoolLabel(t *testing.T) {
	for _, afterwards := range []string{"web", "web-1a2b3"} {
		w := newWorld("a", "b")
		w.setCloudName(gkeName, afterwards)
		w.run("api", "n0 n1", f.Selects(gkeName+"=web"))
		w.runDaemonSet("agent", "n0 n1", f.Selects(gkeName+"=web"))
		found := impact.Check(&w.Snapshot, w.changes)[0].Findings
		if len(found) != 2 {
			t.Errorf("got %+v, want one finding for each workload", found)
		}
		for _, finding := range found {
			if !strings.Contains(finding.Fix, "select poolwright.dev/pool=web ") {
				t.Errorf("got %+v", finding)
			}
		}
	}
}

func TestLabelsThatGKESets(t *testing.T) {
	onlyToday := func(key string) func(*world) {
		return func(w *world) {
			w.setCloudName(gkeName, "web")
			w.editNodes(f.Label(key, "true"))
			w.run("api", "n0 n1", f.Selects(key+"=true"))
		}
	}
	runCases(t, []checkCase{
		{
			"one that goes with a setting", onlyToday("cloud.google.com/gke-spot"),
			findings{"unschedulable api": "needs cloud.google.com/gke-spot=true"},
		},
		{"one of the whole cluster", onlyToday("cloud.google.com/gke-netd-ready"), nil},
		{"one that is not known", onlyToday("disk-type.gke.io/pd-ssd"), findings{"not-simulated api": "disk-type.gke.io/pd-ssd"}},
	})
}
