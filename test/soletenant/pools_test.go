package soletenant_test

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/plan"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
)

func TestAGroupGrowsInPlaceAndShrinksByItsEmptyHosts(t *testing.T) {
	w := newWorld(t)
	w.apply(template(n2), group(oneHost), pool(1))
	first := w.group()
	w.takeWrites()
	wantActions(t, w.apply(template(n2), group("size: 2"), pool(1)), plan.None, plan.Update, plan.None)
	w.wantWrites("nodeGroups.addNodes")
	if grown := w.group(); grown.Id != first.Id || len(grown.Hosts) != 2 || grown.Hosts[0] != first.Hosts[0] {
		t.Fatalf("%+v became %+v", first, grown)
	}

	// The hosts come before the nodes that need them.
	w.apply(template(n2), group("size: 4"), pool(5))
	w.takeWrites()
	w.wantError(w.request(template(n2), group("size: 2"), pool(5)), "cannot shrink to 2 hosts, since VMs run on 3", path.Base(w.Cloud.Instances()[0].ProviderID))
	w.wantWrites()

	// And they go after them, whichever ones are left empty.
	w.apply(template(n2), group(oneHost), pool(1))
	if hosts, instances := w.group().Hosts, w.Cloud.Instances(); len(instances) != 1 || !slices.Equal(hosts, []string{instances[0].Host}) {
		t.Errorf("got the hosts %v for %+v", hosts, instances)
	}
}

func TestDestroyGoesInReverse(t *testing.T) {
	w := newWorld(t)
	files := []string{pool(2), group(oneHost), template(n2)}
	w.apply(files...)
	w.wantWrites("nodeTemplates.insert", "nodeGroups.insert", "nodePools.create")

	w.wantError(w.destroying(template(n2)), "hosts cannot be deleted while it is used by the node group licensed")
	w.wantError(w.destroying(template(n2), group(oneHost)), "licensed cannot be deleted while it runs "+path.Base(w.Cloud.Instances()[0].ProviderID))
	w.wantWrites()

	w.carryOut(w.destroying(files...))
	writes := w.takeWrites()
	if last := writes[max(len(writes)-3, 0):]; !slices.Equal(last, []string{"nodePools.delete", "nodeGroups.delete", "nodeTemplates.delete"}) {
		t.Errorf("got the writes %v", writes)
	}
}

// TestAChangedTemplate lets n writes through, to the cloud or the cluster, and
// then none at all, as after kill -9. It tries each n until a run needs no more.
// Adoption bears only on the hosts, so then only their writes are counted.
func TestAChangedTemplate(t *testing.T) {
	changed := []string{template("nodeType: n2-node-128-864"), group(oneHost), pool(2)}
	for name, adopted := range map[string]bool{"created": false, "adopted": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := 0
			for stopped := true; stopped && !t.Failed(); n++ {
				t.Run(fmt.Sprint(n), func(t *testing.T) {
					w := newWorld(t)
					if adopted {
						w.addTheirs()
					}
					w.carryOut(w.adopting(template(n2), group(oneHost), pool(2)))
					w.startWorkload(nil)
					crash := harness.Crash{Engine: w.Engine, Request: w.request(changed...), Cloud: &w.Cloud.Traffic, Cluster: w.cluster}
					if adopted {
						crash.Counts = regexp.MustCompile(`^node(Groups|Templates)\.`).MatchString
					}
					if n == 0 {
						wantActions(t, harness.Plan(t, w.Engine, crash.Request), plan.Replace, plan.Replace, plan.Replace)
					}
					stopped = crash.StopAfter(t, n)
					w.apply(changed...)
					w.wantOnlySuccessors()
				})
			}
			if n < 5 && !t.Failed() {
				t.Errorf("only %d writes were seen", n)
			}
		})
	}
}

func TestASuccessorPoolWouldStrandThoseWhoSelectItsCloudName(t *testing.T) {
	w := newWorld(t)
	w.apply(template(n2), group(oneHost), pool(2))
	w.startWorkload(map[string]string{"cloud.google.com/gke-nodepool": "db"})
	w.takeWrites()
	blocked, err := w.Engine.Apply(t.Context(), w.request(template("nodeType: n2-node-128-864"), group(oneHost), pool(2)), nil)
	if !errors.Is(err, engine.ErrBlocked) {
		t.Fatalf("got %v", err)
	}
	if found := blocked.Resources[2].Impact.Findings; len(found) != 1 || !strings.HasPrefix(found[0].Fix, "select poolwright.dev/pool=db ") {
		t.Errorf("got %+v", found)
	}
	w.wantWrites()
}

func (w *world) startWorkload(selector map[string]string) {
	must(w.t, w.cluster.Settle(w.t.Context()))
	must(w.t, w.cluster.Add(kubesim.Workload{Namespace: "shop", Name: "db", Replicas: 4, MinAvailable: 3, CPU: "100m", NodeSelector: selector}))
	must(w.t, w.cluster.Settle(w.t.Context()))
	w.cluster.ResetReport()
}

func (w *world) wantOnlySuccessors() {
	w.t.Helper()
	templates, g, pools := w.Cloud.Templates(), w.group(), w.Cloud.Pools()
	if len(templates) != 1 || templates[0].NodeType != "n2-node-128-864" || !strings.HasPrefix(templates[0].Name, "hosts-") ||
		g.NodeTemplate != templates[0].SelfLink || !strings.HasPrefix(g.Name, "licensed-") || len(g.Hosts) != 1 ||
		len(pools) != 1 || path.Base(pools[0].Config.NodeGroup) != g.Name || pools[0].Size != 2 {
		w.t.Errorf("got %+v, %+v and %+v", templates, g, pools)
	}
	if report := w.cluster.Report(); len(report.Lost) > 0 || report.FewestReady["shop/db"] < 3 {
		w.t.Errorf("lost the pods %v, and fell to %d Ready", report.Lost, report.FewestReady["shop/db"])
	}
}
