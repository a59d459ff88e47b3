package admission

import (
	"cmp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/poolwright/poolwright/internal/cluster"
)

// Request is one of the calls to the API server by which a pod moves.
type Request struct {
	operation   admissionv1.OperationType
	subresource string
}

// The drain evicts a pod, its kubelet deletes it once it has stopped, and its controller creates the next.
var (
	Evict  = Request{admissionv1.Create, "eviction"}
	Delete = Request{admissionv1.Delete, ""}
	Create = Request{admissionv1.Create, ""}
)

// Match says whether a request goes to a webhook.
type Match int

// Maybe is for matchConditions that depend on something that a snapshot does not hold.
const (
	No Match = iota
	Maybe
	Yes
)

// Webhook is one admission webhook, of either kind, whose rules cover a Request.
type Webhook struct {
	// Configuration is the object that holds it, as in "ValidatingWebhookConfiguration/policy".
	Configuration string
	Name          string
	// Service is nil for one that is called by its URL.
	Service *admissionv1.ServiceReference
	// FailsClosed says that a request is refused if the webhook cannot be reached.
	FailsClosed bool

	mutates             bool
	requests            []Request
	namespaces, objects labels.Selector
	conditions          conditions
}

// Webhooks returns them in the order of their names.
func (c *Chain) Webhooks() []*Webhook { return c.webhooks }

func readWebhooks(s *cluster.Snapshot) []*Webhook {
	var all []*Webhook
	for _, config := range s.ValidatingWebhooks {
		for _, given := range config.Webhooks {
			all = append(all, newWebhook("ValidatingWebhookConfiguration/"+config.Name, given))
		}
	}
	for _, config := range s.MutatingWebhooks {
		for _, given := range config.Webhooks {
			w := newWebhook("MutatingWebhookConfiguration/"+config.Name, admissionv1.ValidatingWebhook{
				Name: given.Name, ClientConfig: given.ClientConfig, Rules: given.Rules, FailurePolicy: given.FailurePolicy,
				NamespaceSelector: given.NamespaceSelector, ObjectSelector: given.ObjectSelector, MatchConditions: given.MatchConditions,
			})
			w.mutates = true
			all = append(all, w)
		}
	}
	all = slices.DeleteFunc(all, func(w *Webhook) bool { return len(w.requests) == 0 })
	slices.SortFunc(all, func(a, b *Webhook) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Configuration, b.Configuration))
	})
	return all
}

func newWebhook(configuration string, given admissionv1.ValidatingWebhook) *Webhook {
	w := &Webhook{
		Configuration: configuration, Name: given.Name, Service: given.ClientConfig.Service,
		FailsClosed: ptr.Deref(given.FailurePolicy, admissionv1.Fail) == admissionv1.Fail,
		namespaces:  parseSelector(given.NamespaceSelector), objects: parseSelector(given.ObjectSelector),
		conditions: conditions{given: given.MatchConditions},
	}
	for _, request := range []Request{Evict, Delete, Create} {
		if slices.ContainsFunc(given.Rules, request.coveredBy) {
			w.requests = append(w.requests, request)
		}
	}
	return w
}

func parseSelector(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if selector == nil || err != nil {
		return labels.Everything() // The API server fails the request for a selector that is not valid.
	}
	return parsed
}

func (r Request) coveredBy(rule admissionv1.RuleWithOperations) bool {
	coversResource := func(pattern string) bool {
		resource, subresource, _ := strings.Cut(pattern, "/")
		return (resource == "*" || resource == "pods") && (subresource == "*" || subresource == r.subresource)
	}
	return lists(rule.Operations, r.operation) && lists(rule.APIGroups, "") && lists(rule.APIVersions, "v1") &&
		slices.ContainsFunc(rule.Resources, coversResource) && ptr.Deref(rule.Scope, admissionv1.AllScopes) != admissionv1.ClusterScope
}

func lists[T ~string](list []T, item T) bool {
	return slices.Contains(list, item) || slices.Contains(list, "*")
}

// Calls reports whether the API server sends a request about a pod to a webhook.
func (c *Chain) Calls(w *Webhook, request Request, pod *cluster.Pod) Match {
	if !c.selects(w, request, pod) {
		return No
	}
	return w.conditions.match(request, pod)
}

func (c *Chain) selects(w *Webhook, request Request, pod *cluster.Pod) bool {
	if !slices.Contains(w.requests, request) {
		return false
	}
	var namespaceLabels, objectLabels labels.Set
	if namespace := c.namespaces[pod.Namespace]; namespace != nil {
		namespaceLabels = namespace.Labels
	}
	if request != Evict { // The object is then the Eviction, which has no labels.
		objectLabels = pod.Labels
	}
	return w.namespaces.Matches(namespaceLabels) && w.objects.Matches(objectLabels)
}

// MayMutate reports whether a webhook may have changed a pod as it was made.
func (c *Chain) MayMutate(pod *cluster.Pod) bool {
	return !c.snapshot.Has(cluster.MutatingWebhooks) ||
		slices.ContainsFunc(c.webhooks, func(w *Webhook) bool { return w.mutates && c.selects(w, Create, pod) })
}
