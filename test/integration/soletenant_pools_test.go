package integration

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

func TestSoleTenant_AGroupGrowsInPlaceAndShrinksByItsEmptyHosts(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newTenancy(t)
		w.Apply(hostTemplate(n2Hosts), hostGroup(oneHost), tenantPool(1))
		first := w.group()
		w.takeWrites()
		wantActions(t, w.Apply(hostTemplate(n2Hosts), hostGroup("size: 2"), tenantPool(1)), plan.None, plan.Update, plan.None)
		w.wantWrites("nodeGroups.addNodes")
		if grown := w.group(); grown.Id != first.Id || len(grown.Hosts) != 2 || grown.Hosts[0] != first.Hosts[0] {
			t.Fatalf("%+v became %+v", first, grown)
		}

		// The hosts come before the nodes that need them.
		w.Apply(hostTemplate(n2Hosts), hostGroup("size: 4"), tenantPool(5))
		w.takeWrites()
		w.wantError(w.Request(hostTemplate(n2Hosts), hostGroup("size: 2"), tenantPool(5)), "cannot shrink to 2 hosts, since VMs run on 3", path.Base(w.Cloud.Instances()[0].ProviderID))
		w.wantWrites()

		// And they go after them, whichever ones are left empty.
		w.Apply(hostTemplate(n2Hosts), hostGroup(oneHost), tenantPool(1))
		if hosts, instances := w.group().Hosts, w.Cloud.Instances(); len(instances) != 1 || !slices.Equal(hosts, []string{instances[0].Host}) {
			t.Errorf("got the hosts %v for %+v", hosts, instances)
		}
	})
}

func TestSoleTenant_DestroyGoesInReverse(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newTenancy(t)
		files := []string{tenantPool(2), hostGroup(oneHost), hostTemplate(n2Hosts)}
		w.Apply(files...)
		w.wantWrites("nodeTemplates.insert", "nodeGroups.insert", "nodePools.create")

		w.wantError(w.destroying(hostTemplate(n2Hosts)), "hosts cannot be deleted while it is used by the node group licensed")
		w.wantError(w.destroying(hostTemplate(n2Hosts), hostGroup(oneHost)), "licensed cannot be deleted while it runs "+path.Base(w.Cloud.Instances()[0].ProviderID))
		w.wantWrites()

		w.carryOut(w.destroying(files...))
		writes := w.takeWrites()
		if last := writes[max(len(writes)-3, 0):]; !slices.Equal(last, []string{"nodePools.delete", "nodeGroups.delete", "nodeTemplates.delete"}) {
			t.Errorf("got the writes %v", writes)
		}
	})
}

// TestSoleTenant_AChangedTemplate lets n writes through, to the cloud or the cluster, and
// then none at all, as after kill -9. It tries each n until a run needs no more.
// Adoption bears only on the hosts, so then only their writes are counted.
func TestSoleTenant_AChangedTemplate(t *testing.T) {
	t.Parallel()
	changed := []string{hostTemplate("nodeType: n2-node-128-864"), hostGroup(oneHost), tenantPool(2)}
	for name, adopted := range map[string]bool{"created": false, "adopted": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := 0
			for stopped := true; stopped && !t.Failed(); n++ {
				t.Run(fmt.Sprint(n), func(t *testing.T) {
					harness.SerialBubble(t, func(t *testing.T) {
						w := newTenancy(t)
						if adopted {
							w.addTheirs()
						}
						w.carryOut(w.adopting(hostTemplate(n2Hosts), hostGroup(oneHost), tenantPool(2)))
						w.startWorkload(nil)
						crash := harness.Crash{Engine: w.Engine, Request: w.Request(changed...), Cloud: &w.Cloud.Traffic, Cluster: w.Cluster}
						if adopted {
							crash.Counts = regexp.MustCompile(`^node(Groups|Templates)\.`).MatchString
						}
						if n == 0 {
							wantActions(t, harness.Plan(t, w.Engine, crash.Request), plan.Replace, plan.Replace, plan.Replace)
						}
						stopped = crash.StopAfter(t, n)
						w.Apply(changed...)
						w.wantOnlySuccessors()
					})
				})
			}
			if n < 5 && !t.Failed() {
				t.Errorf("only %d writes were seen", n)
			}
		})
	}
}

func TestSoleTenant_ASuccessorPoolWouldStrandThoseWhoSelectItsCloudName(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newTenancy(t)
		w.Apply(hostTemplate(n2Hosts), hostGroup(oneHost), tenantPool(2))
		w.startWorkload(map[string]string{"cloud.google.com/gke-nodepool": "db"})
		w.takeWrites()
		blocked, err := w.Engine.Apply(t.Context(), w.Request(hostTemplate("nodeType: n2-node-128-864"), hostGroup(oneHost), tenantPool(2)), nil)
		if !errors.Is(err, engine.ErrBlocked) {
			t.Fatalf("got %v", err)
		}
		if found := blocked.Resources[2].Impact.Findings; len(found) != 1 || !strings.HasPrefix(found[0].Fix, "select poolwright.dev/pool=db ") {
			t.Errorf("got %+v", found)
		}
		w.wantWrites()
	})
}

func (w *tenancyWorld) startWorkload(selector map[string]string) {
	w.Deploy(kubesim.Workload{Namespace: "shop", Name: "db", Replicas: 4, MinAvailable: 3, CPU: "100m", NodeSelector: selector})
}

func (w *tenancyWorld) wantOnlySuccessors() {
	w.t.Helper()
	templates, g, pools := w.Cloud.Templates(), w.group(), w.Cloud.Pools()
	if len(templates) != 1 || templates[0].NodeType != "n2-node-128-864" || !strings.HasPrefix(templates[0].Name, "hosts-") ||
		g.NodeTemplate != templates[0].SelfLink || !strings.HasPrefix(g.Name, "licensed-") || len(g.Hosts) != 1 ||
		len(pools) != 1 || path.Base(pools[0].Config.NodeGroup) != g.Name || pools[0].Size != 2 {
		w.t.Errorf("got %+v, %+v and %+v", templates, g, pools)
	}
	if report := w.Cluster.Report(); len(report.Lost) > 0 || report.FewestReady["shop/db"] < 3 {
		w.t.Errorf("lost the pods %v, and fell to %d Ready", report.Lost, report.FewestReady["shop/db"])
	}
}

func TestSoleTenant_ASelectionByClusterTakesItsHostsAlongUnlessOthersLoseThem(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newTenancy(t)
		// The other pool has no VM that would keep the hosts from being deleted.
		other := strings.Replace(strings.Replace(tenantPool(0), "max: 0", "max: 1", 1), "db", "spare", 1)
		files := []string{hostTemplate(n2Hosts), hostGroup(oneHost), tenantPool(1), other}
		only := func(request engine.Request, pools ...string) engine.Request {
			request.Clusters, request.Only = []string{"pr*"}, pools
			return request
		}
		w.carryOut(only(w.Request(files...), "db"))
		w.wantWrites("nodeTemplates.insert", "nodeGroups.insert", "nodePools.create")
		w.Apply(files...)
		w.takeWrites()

		released, err := w.Engine.Release(t.Context(), only(w.Request(files...), "spare"))
		if err != nil || len(released) != 1 {
			t.Errorf("releasing one pool released %+v: %v", released, err)
		}
		w.carryOut(w.adopting(files...))
		w.carryOut(only(w.destroying(files...), "db"))
		w.group()

		byPattern := w.destroying(files...)
		byPattern.Only = []string{"*", "*/*"}
		wantActions(t, harness.Plan(t, w.Engine, byPattern), plan.None, plan.Delete)

		w.carryOut(only(w.destroying(files...)))
		if groups, templates := w.Cloud.Groups(), w.Cloud.Templates(); len(groups)+len(templates) > 0 {
			t.Errorf("%+v and %+v are left", groups, templates)
		}
	})
}

func TestSoleTenant_ASelectionCannotReplaceHostsFromUnderAnotherPool(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newTenancy(t)
		other := strings.Replace(tenantPool(1), "db", "spare", 1)
		w.Apply(hostTemplate(n2Hosts), hostGroup(oneHost), tenantPool(1), other)
		w.takeWrites()
		request := w.Request(hostTemplate("nodeType: n2-node-128-864"), hostGroup(oneHost), tenantPool(1), other)
		request.Clusters, request.Only = []string{"prod"}, []string{"db"}
		w.wantError(request, "prod/spare needs it too")
		w.wantWrites()
	})
}
