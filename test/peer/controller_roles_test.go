//go:build peer

package peer

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/history"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/test/harness"
)

// rolloutsName is that of the ConfigMap in kube-system, and of the namespace for Secrets.
const rolloutsName = "poolwright-rollouts"

// rulesOf returns what a user may do in a namespace, but for the reviews that every user may ask for.
func rulesOf(t *testing.T, kubeconfig, namespace string) []authorizationv1.ResourceRule {
	client := must(kubernetes.NewForConfig(must(clientcmd.BuildConfigFromFlags("", kubeconfig))(t)))(t)
	review := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}}
	rules := must(client.AuthorizationV1().SelfSubjectRulesReviews().Create(t.Context(), review, create))(t).Status.ResourceRules
	rules = slices.DeleteFunc(rules, func(rule authorizationv1.ResourceRule) bool {
		return strings.HasPrefix(rule.Resources[0], "selfsubject")
	})
	if len(rules) == 0 {
		t.Fatalf("%s may do nothing in %s", kubeconfig, namespace)
	}
	return rules
}

func TestRolesGrantNoMoreThanIsNeeded(t *testing.T) {
	c := withCRDs(t)
	controller := c.signIn(t, controllerNamespace, controllerName)
	for _, namespace := range []string{metav1.NamespaceSystem, metav1.NamespaceDefault, rolloutsName} {
		readOnly := rulesOf(t, c.planner, namespace)
		for _, rule := range readOnly {
			if slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb != "get" && verb != "list" }) {
				t.Errorf("the read-only role has %+v in %s", rule, namespace)
			}
		}
		for _, rule := range slices.Concat(readOnly, rulesOf(t, c.applier, namespace), rulesOf(t, controller, namespace)) {
			isHistory := slices.Equal(rule.ResourceNames, []string{kube.HistoryName})
			onlyOurs := namespace == metav1.NamespaceSystem && (isHistory || slices.Equal(rule.ResourceNames, []string{rolloutsName}))
			// The cluster autoscaler writes its status in whichever namespace it runs in.
			isStatus := slices.Equal(rule.ResourceNames, []string{"cluster-autoscaler-status"})
			onlyGets := (isStatus || isHistory) && slices.Equal(rule.Verbs, []string{"get"})
			writesEvents := slices.Contains(rule.Resources, "events") && !slices.Equal(rule.Verbs, []string{"list"})
			if slices.Contains(rule.Resources, "secrets") || (slices.Contains(rule.Resources, "configmaps") && !onlyOurs && !onlyGets) ||
				(writesEvents && (namespace != metav1.NamespaceDefault || !slices.Equal(rule.Verbs, []string{"create"}))) {
				t.Errorf("a role has %+v in %s", rule, namespace)
			}
		}
	}
	t.Run("they are enough for history and events", func(t *testing.T) { c.wantTwoWritersToKeepHistory(t, controller) })
}

func (c *cluster) wantTwoWritersToKeepHistory(t *testing.T, controller string) {
	ctx := t.Context()
	node := must(c.Client.CoreV1().Nodes().Create(ctx, &corev1.Node{ObjectMeta: named("with-events")}, create))(t)
	t.Cleanup(func() {
		check(t, c.Client.CoreV1().Nodes().Delete(context.WithoutCancel(ctx), node.Name, metav1.DeleteOptions{}))
	})
	// The writers race to create it.
	must(c.Kubectl(t, "delete", "configmap", kube.HistoryName, "-n", metav1.NamespaceSystem, "--ignore-not-found"))(t)

	const poolsEach = 5
	var writers sync.WaitGroup
	for name, kubeconfig := range map[string]string{"applier": c.applier, controllerName: controller} {
		client := must(kube.Connect(kubeconfig, ""))(t)
		writers.Go(func() {
			for i := range poolsEach {
				recorder, pool := history.NewRecorder(history.Source{Command: "apply"}), v1.Identity{Cluster: name, Name: strconv.Itoa(i)}
				recorder.Begin(client, pool, history.Entry{})
				recorder.Event(pool, history.Event{
					Signed: true, NodeEvent: kube.NodeEvent{Node: node.Name, UID: node.UID, Reason: "DrainStarted", Message: "draining"},
				})
				recorder.End(pool, history.Done, "")
				recorder.Close(func(event progress.Event) { t.Errorf("%s: %+v", name, event) })
			}
		})
	}
	writers.Wait()

	entries := must(history.Read(ctx, must(kube.Connect(c.planner, ""))(t)))(t).Entries
	isWrong := func(e history.Listed) bool {
		return e.Outcome != history.Done || !strings.HasSuffix(e.User, ":"+e.Cluster)
	}
	if len(entries) != 2*poolsEach || slices.ContainsFunc(entries, isWrong) {
		t.Errorf("got %+v", entries)
	}
	wantText(t, must(c.Kubectl(t, "describe", "node", node.Name))(t), "DrainStarted", "draining; by system:serviceaccount:kube-system:applier")
	wantText(t, must(c.Kubectl(t, "get", "events", "-n", "default", "--field-selector", "source=poolwright"))(t), "node/"+node.Name)
}

func TestRolesLetOceanKeepASecret(t *testing.T) {
	c, ctx := withCRDs(t), t.Context()
	client := must(kube.Connect(c.signIn(t, controllerNamespace, controllerName), ""))(t)
	check(t, client.CheckRolloutAccess(ctx, false))
	if err := client.CheckRolloutAccess(ctx, true); err == nil {
		t.Fatal("it may keep Secrets without the role for Ocean")
	}

	role, binding := harness.RepoPath(t, "deploy/rbac/ocean.yaml"), harness.RepoPath(t, "deploy/controller/ocean.yaml")
	must(c.Kubectl(t, "apply", "-f", role, "-f", binding))(t)
	t.Cleanup(func() {
		must(c.Kubectl(t, "delete", "-f", binding))(t)
	})
	await(t, "the binding to take effect", func() bool { return client.CheckRolloutAccess(ctx, true) == nil })
	for _, value := range []string{"created", "changed"} {
		check(t, client.StoreSecret(ctx, "pool-web", []byte(value)))
		if got := must(client.StoredSecret(ctx, "pool-web"))(t); string(got) != value {
			t.Errorf("got %q, want %q", got, value)
		}
	}
	check(t, client.UnstoreSecret(ctx, "pool-web"))
	if got := must(client.StoredSecret(ctx, "pool-web"))(t); got != nil {
		t.Errorf("%q is left", got)
	}
}
