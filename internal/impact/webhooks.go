package impact

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact/admission"
	"github.com/poolwright/poolwright/internal/lists"
)

// servedWebhook is a webhook that fails closed, with the pods that serve it.
type servedWebhook struct {
	*admission.Webhook
	// down says why it cannot be reached today. If that is "", it has backends, and all of them move.
	down     string
	backends []*affectedPod
}

// checkWebhooks reports the webhooks that fail closed, and that are down or go down for good while these pods are made again.
func (c *check) checkWebhooks(recreated []*affectedPod) {
	var moving []*servedWebhook
	for _, w := range c.webhooksAtRisk() {
		if w.down == "" {
			moving = append(moving, w)
		} else {
			c.reportDownWebhook(w, recreated)
		}
	}
	// This comes second, since a webhook that is down may keep another's backends from being made.
	for _, w := range moving {
		if all(w.backends, func(p *affectedPod) bool { return p.unschedulable || p.notRecreated || cluster.Unmanaged(p.Original) }) {
			c.reportLostWebhook(w, recreated)
		}
	}
	c.checkWebhookDeadlocks(moving)
}

// webhooksAtRisk leaves out the webhooks with a backend that stays or is coming up.
// One with a URL, or a Service with no selector, is taken to be up.
func (c *check) webhooksAtRisk() []*servedWebhook {
	hooks := lists.Filter(c.admission.Webhooks(), func(w *admission.Webhook) bool { return w.FailsClosed && w.Service != nil })
	if len(hooks) == 0 || !c.snapshot.Has(cluster.Services) {
		return nil
	}
	services, podsIn := map[types.NamespacedName]*corev1.Service{}, map[string][]*cluster.Pod{}
	for _, service := range c.snapshot.Services {
		services[types.NamespacedName{Namespace: service.Namespace, Name: service.Name}] = service
	}
	for _, pod := range c.snapshot.Pods {
		podsIn[pod.Namespace] = append(podsIn[pod.Namespace], pod)
	}
	moving, comingUp := map[*cluster.Pod]*affectedPod{}, c.comingUp()
	for _, p := range c.moving {
		moving[p.Original] = p
	}

	var atRisk []*servedWebhook
	for _, hook := range hooks {
		w, name := &servedWebhook{Webhook: hook}, types.NamespacedName{Namespace: hook.Service.Namespace, Name: hook.Service.Name}
		service := services[name]
		if service == nil {
			w.down, atRisk = "its Service "+name.String()+" does not exist", append(atRisk, w)
			continue
		}
		selector, safe := labels.SelectorFromValidatedSet(service.Spec.Selector), len(service.Spec.Selector) == 0
		for _, pod := range podsIn[name.Namespace] {
			if safe || !selector.Matches(labels.Set(pod.Labels)) || !(serves(service, pod) || c.starting(pod) || comingUp[pod]) {
				continue
			}
			safe = moving[pod] == nil
			w.backends = append(w.backends, moving[pod])
		}
		if len(w.backends) == 0 {
			w.down = "its Service " + name.String() + " has no Ready pod"
		}
		if !safe {
			atRisk = append(atRisk, w)
		}
	}
	return atRisk
}

func serves(service *corev1.Service, pod *cluster.Pod) bool {
	running := pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
	return cluster.PodReady(pod) || (running && service.Spec.PublishNotReadyAddresses)
}

// calls returns the match of a request about a moving pod. The pod that is created is the next one.
func (c *check) calls(w *servedWebhook, request admission.Request, p *affectedPod) admission.Match {
	if request == admission.Create {
		return c.admission.Calls(w.Webhook, request, p.Next())
	}
	return c.admission.Calls(w.Webhook, request, p.Original)
}

func (c *check) reportDownWebhook(w *servedWebhook, recreated []*affectedPod) {
	why := "the webhook " + w.Name + " fails closed, and " + w.down
	fix := "bring its backend up, or delete the " + spaced(w.Configuration) + " if that is left over"
	isCalled := func(request admission.Request, p *affectedPod) bool {
		match := c.calls(w, request, p)
		if match == admission.Maybe {
			p.group.findings.add(v1.NotSimulated, w.Configuration, 0, why+", and the check cannot tell which pods its matchConditions pick", fix)
		}
		return match == admission.Yes
	}
	for _, p := range recreated {
		if isCalled(admission.Create, p) {
			p.reportNotRecreated(refusedPrefix+why, fix)
		}
	}
	for _, p := range c.moving {
		if isCalled(admission.Evict, p) {
			p.report(v1.DrainStalls, "cannot be evicted: "+why, fix)
		} else if isCalled(admission.Delete, p) {
			p.report(v1.DrainStalls, "would stay Terminating, since its kubelet cannot delete it: "+why, fix)
		}
	}
}

// reportLostWebhook says what else is at stake with backends that have blockers of their own, since those may be allowed.
func (c *check) reportLostWebhook(w *servedWebhook, recreated []*affectedPod) {
	needs := func(request admission.Request) func(*affectedPod) bool {
		return func(p *affectedPod) bool {
			return !slices.Contains(w.backends, p) && c.calls(w, request, p) == admission.Yes
		}
	}
	const fix = "keep one of its pods running, or set failurePolicy: Ignore for the change"
	why := "serves the webhook " + w.Name + ", which fails closed, so once it has gone other pods cannot be "
	refuses := slices.ContainsFunc(recreated, needs(admission.Create))
	stalls := slices.ContainsFunc(c.moving, needs(admission.Evict)) || slices.ContainsFunc(c.moving, needs(admission.Delete))
	for _, p := range w.backends {
		if refuses {
			p.group.findings.add(v1.NotRecreated, p.workload, 0, why+"made", fix)
		}
		if stalls {
			p.group.findings.add(v1.DrainStalls, p.workload, 0, why+"drained", fix)
		}
	}
}

// checkWebhookDeadlocks reports the webhooks whose backends can all be down at once, and cannot be made while they are.
func (c *check) checkWebhookDeadlocks(hooks []*servedWebhook) {
	if len(hooks) == 0 {
		return
	}
	budgets := c.limits.index
	byNode := map[*corev1.Node][]*servedWebhook{} // Nil stands for the nodes that another tool takes all at once.
	for _, w := range hooks {
		first := w.backends[0]
		switch {
		case slices.ContainsFunc(w.backends, func(p *affectedPod) bool { return c.drainSparesOne(p, w.backends, budgets) }):
		case all(w.backends, (*affectedPod).goesWithAllOthers):
			byNode[nil] = append(byNode[nil], w)
		case all(w.backends, func(p *affectedPod) bool { return p.from == first.from }):
			byNode[first.from] = append(byNode[first.from], w)
		case len(c.deadlocked([]*servedWebhook{w}, admission.Maybe)) > 0:
			first.group.findings.add(v1.NotSimulated, first.workload, 0,
				"its pods need their own webhook "+w.Name+" to be made, and nothing keeps one of them up if their nodes drain together",
				"give it a budget that keeps one pod Ready")
		}
	}
	const fix = "run a second replica with a budget that keeps one Ready, or leave its own pods out of the webhook with a namespaceSelector"
	for _, together := range byNode {
		certain := c.deadlocked(together, admission.Yes)
		for _, w := range c.deadlocked(together, admission.Maybe) {
			message := "all the pods of the webhook " + w.Name + " go at once, and it fails closed, so no pod that it guards is made after that"
			for _, p := range w.backends {
				if slices.Contains(certain, w) {
					p.group.findings.add(v1.NotRecreated, p.workload, 0, refusedPrefix+message, fix)
				} else {
					p.group.findings.add(v1.NotSimulated, p.workload, 0, message+"; whether its own are depends on matchConditions", fix)
				}
			}
		}
	}
}

// drainSparesOne reports whether a drain would leave one of a workload's backends running until another is Ready.
func (c *check) drainSparesOne(p *affectedPod, backends []*affectedPod, budgets budgetIndex) bool {
	tool := p.group.Removal.Tool
	if tool != nil && tool.Method != Evicts {
		return false
	}
	if covering := budgets.covering(p.Original); len(covering) > 0 {
		covered := lists.Filter(backends, func(other *affectedPod) bool { return slices.Contains(budgets.covering(other.Original), covering[0]) })
		needed, _ := covering[0].desiredHealthy()
		return covering[0].healthy-needed < len(covered)
	}
	replicas := lists.Filter(backends, func(other *affectedPod) bool { return other.workload == p.workload })
	return len(replicas) > 1 && tool == nil && p.group.Removal.CloudDrain == CloudDrain{}
}

// deadlocked takes webhooks that are all down, and returns those that stay so: each of their backends needs one of them to be made.
func (c *check) deadlocked(down []*servedWebhook, least admission.Match) []*servedWebhook {
	for {
		refused := func(p *affectedPod) bool {
			return slices.ContainsFunc(down, func(w *servedWebhook) bool { return c.calls(w, admission.Create, p) >= least })
		}
		still := lists.Filter(down, func(w *servedWebhook) bool { return all(w.backends, refused) })
		if len(still) == len(down) {
			return down
		}
		down = still
	}
}

// spaced writes an object as a plan's text does.
func spaced(object string) string { return strings.Replace(object, "/", " ", 1) }
