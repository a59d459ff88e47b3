package impact_test

import (
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
)

type webhook = admissionv1.ValidatingWebhook

func rulesFor(operation admissionv1.OperationType, resource string) []admissionv1.RuleWithOperations {
	return []admissionv1.RuleWithOperations{{
		Operations: []admissionv1.OperationType{operation},
		Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"*"}, Resources: []string{resource}},
	}}
}

// addWebhook adds one that fails closed on new pods. Its Service selects the app of the same name.
func (w *world) addWebhook(app string) *webhook {
	w.Services = append(w.Services, &corev1.Service{ObjectMeta: named(app), Spec: corev1.ServiceSpec{Selector: f.Labels("app=" + app)}})
	config := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "policy"}, Webhooks: []webhook{{
		Name: app + ".example.com", Rules: rulesFor(admissionv1.Create, "pods"),
		ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: f.Namespace, Name: app}},
	}}}
	w.ValidatingWebhooks = append(w.ValidatingWebhooks, config)
	return &config.Webhooks[0]
}

// addMutatingWebhook adds one that is called by its URL for every new pod.
func (w *world) addMutatingWebhook() *admissionv1.MutatingWebhook {
	config := &admissionv1.MutatingWebhookConfiguration{Webhooks: []admissionv1.MutatingWebhook{{Rules: rulesFor(admissionv1.Create, "pods")}}}
	w.MutatingWebhooks = append(w.MutatingWebhooks, config)
	return &config.Webhooks[0]
}

func TestAWebhookThatIsDown(t *testing.T) {
	down := func(edit func(*world, *webhook)) func(*world) {
		return func(w *world) {
			w.labelNamespace("env=prod")
			w.run("web", "n0 n1")
			edit(w, w.addWebhook("hook"))
		}
	}
	on := func(operation admissionv1.OperationType, resource string) func(*world) {
		return down(func(_ *world, h *webhook) { h.Rules = rulesFor(operation, resource) })
	}
	when := func(expressions ...string) func(*world) {
		return down(func(_ *world, h *webhook) {
			for _, expression := range expressions {
				h.MatchConditions = append(h.MatchConditions, admissionv1.MatchCondition{Expression: expression})
			}
		})
	}
	startingFor := func(age time.Duration) func(*world) {
		return down(func(w *world, _ *webhook) {
			pod := f.Pod("hook-0", "other")
			pod.Status = cluster.PodStatus{Phase: corev1.PodPending, StartTime: w.ago(age)}
			w.Nodes, w.Pods = append(w.Nodes, newNode("other", "a")), append(w.Pods, pod)
		})
	}
	refused := findings{"not-recreated web": "hook.example.com fails closed, and its Service shop/hook has no Ready pod"}
	unsure := findings{"not-simulated policy": "matchConditions"}
	runCases(t, []checkCase{
		{"on new pods", on(admissionv1.Create, "pods"), refused},
		{"its pod is starting", startingFor(time.Minute), nil},
		{"its pod never starts", startingFor(time.Hour), refused},
		{"on every resource", on(admissionv1.Create, "*"), refused},
		{"on evictions", on(admissionv1.Create, "pods/eviction"), findings{"drain-stalls web": "cannot be evicted"}},
		{"on deletions", on(admissionv1.Delete, "pods"), findings{"drain-stalls web": "would stay Terminating"}},
		{"on everything", on(admissionv1.OperationAll, "*/*"), findings{"not-recreated web": "", "drain-stalls web": "evicted"}},
		{"on updates", on(admissionv1.Update, "pods"), nil},
		{"on another subresource", on(admissionv1.Create, "pods/exec"), nil},
		{"on another resource", on(admissionv1.Create, "services"), nil},
		{"fails open", down(func(_ *world, h *webhook) { h.FailurePolicy = new(admissionv1.Ignore) }), nil},
		{"has a URL", down(func(_ *world, h *webhook) { h.ClientConfig.Service = nil }), nil},
		{"has no selector", down(func(w *world, _ *webhook) { w.Services[0].Spec.Selector = nil }), nil},
		{"has no Service", down(func(w *world, _ *webhook) { w.Services = nil }), findings{"not-recreated web": "does not exist"}},
		{"Services cannot be read", down(func(w *world, _ *webhook) { w.Services, w.Unread = nil, []cluster.Resource{cluster.Services} }),
			findings{"not-simulated web": "admission webhooks were not checked"}},
		{"mutates", down(func(w *world, h *webhook) {
			mutating := w.addMutatingWebhook()
			mutating.Name, mutating.ClientConfig, w.ValidatingWebhooks = h.Name, h.ClientConfig, nil
		}), refused},
		{"for this namespace", down(func(_ *world, h *webhook) { h.NamespaceSelector = f.Selector("env=prod") }), refused},
		{"for another", down(func(_ *world, h *webhook) { h.NamespaceSelector = f.Selector("env=dev") }), nil},
		{"for other pods", down(func(_ *world, h *webhook) { h.ObjectSelector = f.Selector("app=db") }), nil},
		{"an Eviction lacks its pod's labels", down(func(_ *world, h *webhook) {
			h.Rules, h.ObjectSelector = rulesFor(admissionv1.Create, "pods/eviction"), f.Selector("app=web")
		}), nil},
		{"conditions that hold", when(`object.metadata.labels["app"] == "web"`, `!("system:nodes" in request.userInfo.groups)`), refused},
		{"a condition that does not", when(`request.namespace != "shop"`), nil},
		{"one on a field that is not kept", when(`has(object.metadata.annotations)`), unsure},
		{"one on the hostname, which is not kept either", when(`has(object.spec.hostname)`), unsure},
		{"one that asks the authorizer", when(`!authorizer.group("").resource("pods").check("skip").allowed()`), unsure},
		{"another condition settles it", when(`object.spec.containers.all(c, has(c.env))`, `request.operation == "UPDATE"`), nil},
	})
}

func TestAWebhookThatLosesItsBackends(t *testing.T) {
	servedOn := func(nodes string, edit func(*world, *webhook)) func(*world) {
		return func(w *world) {
			w.Nodes = append(w.Nodes, newNode("other", "a", withoutTier))
			w.run("web", "n0 n1")
			w.run("hook", nodes)
			edit(w, w.addWebhook("hook"))
		}
	}
	asIs := func(*world, *webhook) {}
	budget := func(mayGo int32) func(*world, *webhook) {
		return func(w *world, _ *webhook) {
			b := f.Budget("app=hook", 2, 2-mayGo)
			b.Spec.MaxUnavailable, b.Status.CurrentHealthy, b.Status.DisruptionsAllowed = new(intstr.FromInt32(mayGo)), 2, mayGo
			w.Budgets = append(w.Budgets, b)
		}
	}
	guardEachOther := func(node string) func(*world) {
		return servedOn("n0", func(w *world, h *webhook) {
			w.run("mesh", node)
			h.ObjectSelector, w.addWebhook("mesh").ObjectSelector = f.Selector("app=mesh"), f.Selector("app=hook")
		})
	}
	runCases(t, []checkCase{
		{"it guards its only pod", servedOn("n0", asIs), findings{"not-recreated hook": "go at once", "single-replica hook": ""}},
		{"it leaves that out", servedOn("n0", func(_ *world, h *webhook) { h.ObjectSelector = f.Selector("app=web") }),
			findings{"single-replica hook": ""}},
		{"it guards only evictions", servedOn("n0", func(_ *world, h *webhook) { h.Rules = rulesFor(admissionv1.Create, "pods/eviction") }),
			findings{"single-replica hook": ""}},
		{"a pod stays", servedOn("n0 other", asIs), nil},
		{"a drain spares the last Ready pod", servedOn("n0 n0", asIs), nil},
		{"a budget keeps one", servedOn("n0 n0", budget(1)), nil},
		{"a budget lets both go", servedOn("n0 n0", budget(2)), findings{"not-recreated hook": "go at once"}},
		{"from two nodes", servedOn("n0 n1", budget(2)), findings{"not-simulated hook": "if their nodes drain together"}},
		{"two guard each other on one node", guardEachOther("n0"),
			findings{"not-recreated hook": "", "not-recreated mesh": "", "single-replica hook": "", "single-replica mesh": ""}},
		{"on two nodes", guardEachOther("n1"), findings{"single-replica hook": "", "single-replica mesh": ""}},
		{"its pods have no place", servedOn("n0 n1", func(w *world, _ *webhook) {
			for _, pod := range w.Pods[2:] {
				f.Selects("tier=web")(pod)
			}
			w.editTemplates(f.Label("tier", "api"))
		}), findings{"unschedulable hook": "", "not-recreated hook": "other pods cannot be made"}},
	})
}
