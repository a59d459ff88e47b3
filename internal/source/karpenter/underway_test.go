package karpenter_test

import (
	"encoding/json"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolwright/poolwright/internal/checker"
	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/source/drain"
)

// hasDrifted gives the claims a reason and some fields of a spec, and their pods a budget that has held the drift up.
func (w *world) hasDrifted(reason, spec string) {
	w.run("web", "n0 n1")
	w.guard("web", 2)
	for i, claim := range w.NodeClaims {
		text := fmt.Sprintf(`{metadata: {labels: %s, annotations: {karpenter.sh/nodepool-hash: "1", karpenter.k8s.aws/tagged: "true"}},
			spec: {nodeClassRef: %s, expireAfter: 720h, %s},
			status: {nodeName: %s, conditions: [{type: Drifted, status: "True", reason: %s}]}}`,
			must(json.Marshal(claim.Labels)), ec2Ref, spec, claim.NodeName, reason)
		w.NodeClaims[i] = must(cluster.DecodeNodeClaim(must(yaml.YAMLToJSON([]byte(text)))))
	}
}

func TestEditsDuringADrift(t *testing.T) {
	plain, held := pool{requires: amd64}, findings{"budget-blocks web": ""}
	reverts := func(labels, spec string, objects ...any) func(*world) {
		return func(w *world) {
			w.has(relabelled)
			if labels != "" {
				w.label(labels)
			}
			w.hasDrifted("NodePoolDrifted", spec)
			w.applies(objects...)
		}
	}
	newImage := func(live, next string) func(*world) {
		return func(w *world) {
			w.has(pool{requires: amd64, spec: live})
			w.hasDrifted("AMIDrift", "")
			w.applies(pool{requires: amd64, spec: next})
		}
	}
	runCases(t, []editCase{
		{"a revert", reverts("", "", plain), "no node drifts", nil},
		{"to a label's former value", reverts("team=old", "", pool{requires: amd64, labels: "team: old"}), "no node drifts", nil},
		{"with one node replaced already", func(w *world) {
			reverts("", "", plain)(w)
			w.NodeClaims[1].Drifted, w.NodeClaims[1].FormerTemplate, w.NodeClaims[1].Labels["team"] = false, nil, "shop"
		}, "1 of 2", held},
		{"to a third value", reverts("team=old", "", pool{requires: amd64, labels: "team: new"}), "2 of 2", held},
		{"from an older template with another label", reverts("tier=old", "", plain), "2 of 2", held},
		{"or with a taint", reverts("", "startupTaints: [{key: cni, effect: NoSchedule}]", plain), "2 of 2", held},
		{"beside an edit of the class", reverts("", "", plain, ec2Class("tags: {a: b}")), "2 of 2", held},
		{"a weight is not to blame for it", newImage("", "weight: 5"), "2 nodes had drifted before", nil},
		{"nor a limit that did not hold it", newImage("limits: {cpu: 50}", "limits: {cpu: 99}"), "no node drifts", nil},
		{"but one that did is", newImage("limits: {cpu: 3}", "limits: {cpu: 99}"), "2 of 2", held},
	})
}

func (w *world) hasController(ready int32) {
	controller := &appsv1.Deployment{Status: appsv1.DeploymentStatus{ReadyReplicas: ready}}
	controller.Labels, w.Deployments = f.Labels("app.kubernetes.io/name=karpenter"), []*appsv1.Deployment{controller}
}

func TestEditsOfAPoolThatLaunchesNothing(t *testing.T) {
	avoidsHost := pods(f.Requires(f.Term(corev1.LabelHostname, "NotIn", "bad")))
	runCases(t, []editCase{
		{"while Karpenter is down", func(w *world) {
			w.hasController(0)
			serving(nil, pool{requires: amd64 + in(machine, "m5.large")})(w)
		}, "unchecked: Karpenter has no Ready pod", nil},
		{"a class that may mend its registration", func(w *world) {
			w.NodePools[0].RegistrationFails = true
			serving(nil, pool{requires: amd64}, ec2Class("role: other"))(w)
		}, "2 of 2", nil},
		{"Karpenter's own drain moves a pod that it ignores when Pending", func(w *world) {
			w.has(pool{name: "next", requires: amd64})
			serving(avoidsHost)(w)
			w.guard("api", 1)
			w.delete = []string{"default"}
		}, "", nil},
	})
}

func TestDrainsCountOnlyOnNodesThatWillCome(t *testing.T) {
	const blocked, uncounted = "unschedulable api", "not-simulated nodes"
	byName := corev1.NodeSelectorTerm{MatchFields: f.Term("metadata.name", "NotIn", "bad").MatchExpressions}
	for name, tc := range map[string]struct {
		edit func(*world)
		pod  []f.Edit
		want findings
	}{
		"a Ready controller": {edit: func(w *world) { w.hasController(1) }},
		"one that crashes":   {edit: func(w *world) { w.hasController(0) }, want: findings{blocked: "", uncounted: "no Ready pod"}},
		"machines that do not join": {
			edit: func(w *world) {
				status := `{"status": {"conditions": [{"type": "NodeRegistrationHealthy", "status": "False"}]}}`
				w.NodePools[0].RegistrationFails = must(cluster.DecodeNodePool([]byte(status))).RegistrationFails
			},
			want: findings{blocked: "", uncounted: "have not joined"},
		},
		"a pod that avoids a host":  {pod: pods(f.Requires(f.Term(corev1.LabelHostname, "NotIn", "bad"))), want: findings{blocked: "hostname"}},
		"by its name":               {pod: pods(f.Requires(byName)), want: findings{blocked: "matchFields"}},
		"one that waits for a node": {pod: pods(f.Selects("karpenter.sh/initialized=true")), want: findings{blocked: "initialized"}},
		"one that names its pool":   {pod: pods(f.Selects("karpenter.sh/nodepool=default"))},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			w.Nodes, w.NodeClaims = w.Nodes[:1], w.NodeClaims[:1]
			w.label("karpenter.sh/initialized=true")
			w.run("api", "n0 n0", tc.pod...)
			w.guard("api", 1)
			if tc.edit != nil {
				tc.edit(w)
			}
			request := checker.Request{Snapshot: &w.Snapshot, Changes: must(drain.Named(&w.Snapshot, []string{"n0"}))}
			checkResult(t, checker.Check(t.Context(), request), "", tc.want)
		})
	}
}

func TestAnotherProvidersFieldsMayHaveOtherTypes(t *testing.T) {
	const class = `{"apiVersion": "%s/v1", "kind": "OtherNodeClass", "spec": {"kubelet": {"kubeReserved": {"cpu": 1}}},
		"status": {"subnets": [{"id": "one"}, "two"], "conditions": [{"type": "Ready", "status": "False"}]}}`
	got, err := cluster.DecodeNodeClass(fmt.Appendf(nil, class, "karpenter.example.com"))
	if err != nil || !got.NotReady || len(got.Subnets) > 0 {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := cluster.DecodeNodeClass(fmt.Appendf(nil, class, cluster.EC2ClassGroup)); err == nil {
		t.Error("a known provider's field of the wrong type was taken")
	}
}
