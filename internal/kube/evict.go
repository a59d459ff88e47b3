package kube

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/chanlock"
	"github.com/poolwright/poolwright/internal/cluster"
)

// maxEvictionSpacing bounds how long one eviction holds up the next under its budget.
const maxEvictionSpacing = 100 * time.Millisecond

// refusal is an eviction that the API server turned down.
type refusal struct {
	why string
	at  time.Time
	// versions are those of the pod's budgets at the time.
	versions string
}

// evict returns the zero wait once the pod is terminating, or else what holds it back.
func (d *drain) evict(ctx context.Context, pod *cluster.Pod, dryRun ...string) (wait, error) {
	workload := cluster.Workload(pod)
	if blocker := d.blocker(pod); blocker.reason != "" {
		return blocker, nil
	}
	if d.BeforeEviction != nil {
		d.BeforeEviction(pod)
	}
	budgets := cluster.Covering(d.budgets.all(), pod)
	if len(budgets) == 0 {
		d.evicting.Lock()
		defer d.evicting.Unlock()
		if why := d.impliedBudget(pod); why != "" {
			// Pods that come back here keep their workload recovering for ever, so only the drain's limit can end that.
			return wait{reason: why, allowance: d.allowanceFor(v1.DrainStalls, workload), untimed: d.returns[workload] == 0}, nil
		}
		if d.isLastOfSeveral(pod) {
			return wait{reason: "is the last Ready pod of " + workload, tooFewReady: workload}, nil
		}
	}
	var held wait
	if slices.ContainsFunc(budgets, isExhausted) {
		held.tooFewReady = workload
	}
	if lower := d.awaitedOrdinal(pod); lower != "" {
		held.reason = "waits for " + lower + " to be Ready, since its StatefulSet would not make it again until then"
		held.allowance = d.allowanceFor(v1.Unhealthy, workload)
		return held, nil
	}
	held.reason = d.stillRefused(pod, budgets)
	if held.reason != "" {
		return held, nil
	}
	why, err := d.requestEviction(ctx, pod, budgets, dryRun)
	if why != "" {
		d.refusalsMu.Lock()
		defer d.refusalsMu.Unlock()
		d.refusals[podName(pod)] = refusal{why: why, at: time.Now(), versions: versions(budgets)}
	}
	held.reason = why
	return held, err
}

// blocker returns the zero wait unless the pod blocks a drain in a way that is not allowed.
func (d *drain) blocker(pod *cluster.Pod) wait {
	workload := cluster.Workload(pod)
	for _, blocker := range cluster.DrainBlockers(pod) {
		if !d.allowances(workload).Cover(blocker.Code, workload) {
			return wait{reason: blocker.Reason, allowance: d.allowanceFor(blocker.Code, workload)}
		}
	}
	return wait{}
}

func isExhausted(budget *policyv1.PodDisruptionBudget) bool {
	return budget.Status.DisruptionsAllowed < 1
}

func (d *drain) impliedBudget(pod *cluster.Pod) string {
	if d.ImpliedBudget == nil {
		return ""
	}
	return d.ImpliedBudget(pod)
}

// stillRefused returns the reason for a recent refusal, unless a budget has since changed to allow the eviction.
func (d *drain) stillRefused(pod *cluster.Pod, budgets []*policyv1.PodDisruptionBudget) string {
	d.refusalsMu.Lock()
	last := d.refusals[podName(pod)]
	d.refusalsMu.Unlock()
	exhausted := slices.ContainsFunc(budgets, isExhausted)
	if time.Since(last.at) < recheck && (exhausted || last.versions == versions(budgets)) {
		return last.why
	}
	return ""
}

// requestEviction returns why the API server refused, or "".
func (d *drain) requestEviction(
	ctx context.Context, pod *cluster.Pod, budgets []*policyv1.PodDisruptionBudget, dryRun []string,
) (string, error) {
	if len(budgets) == 1 {
		defer d.queueFor(budgets[0])()
	}
	if err := cmp.Or(context.Cause(ctx), d.CheckLease()); err != nil {
		return "", err
	}
	callCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := d.client.PolicyV1().Evictions(pod.Namespace).Evict(callCtx, &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		// A StatefulSet's next pod has the same name, and may be on another node by now.
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}, DryRun: dryRun},
	})
	heldByBudget := (len(budgets) > 1 && apierrors.IsInternalError(err)) || apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause)
	if heldByBudget && d.DeleteUnready && !cluster.PodReady(pod) {
		return d.deleteUnready(callCtx, pod, dryRun)
	}
	switch {
	case err == nil || apierrors.IsNotFound(err):
		if len(dryRun) == 0 {
			d.noteEvicted(pod.UID)
		}
		return "", nil
	case len(budgets) > 1 && heldByBudget:
		return "has several budgets, and so can never be evicted: " + budgetNames(budgets), nil
	case len(budgets) == 1 && apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause): // A busy server says 429 too.
		return "waits for PodDisruptionBudget " + budgetNames(budgets), nil
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return "goes with its namespace", nil
	case isTransient(err) || strings.Contains(err.Error(), "admission webhook"):
		return "was not evicted: " + err.Error(), nil
	default:
		return "", d.explain("create pods/eviction", err)
	}
}

// deleteUnready deletes a pod past its budget. The precondition makes sure that it has not become Ready meanwhile.
func (d *drain) deleteUnready(ctx context.Context, pod *cluster.Pod, dryRun []string) (string, error) {
	err := d.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion}, DryRun: dryRun,
	})
	switch {
	case err == nil || apierrors.IsNotFound(err):
		if len(dryRun) == 0 {
			d.noteEvicted(pod.UID)
		}
		return "", nil
	case apierrors.IsConflict(err):
		return "has just changed, and is deleted if it is still not Ready", nil
	case isTransient(err) || strings.Contains(err.Error(), "admission webhook"):
		return "was not deleted: " + err.Error(), nil
	default:
		return "", d.explain("delete pods", err)
	}
}

// queueFor spaces out the evictions under one budget. Each writes to it, as its
// controller then does, and the API server sleeps for half a second when two
// writes meet. So the next waits for twice as long as the last took.
func (w *Watch) queueFor(budget *policyv1.PodDisruptionBudget) (leave func()) {
	stored, _ := w.queues.LoadOrStore(budget.UID, &chanlock.Mutex{})
	queue := stored.(*chanlock.Mutex)
	queue.Lock()
	next, began := sync.OnceFunc(queue.Unlock), time.Now()
	time.AfterFunc(maxEvictionSpacing, next)
	return func() { time.AfterFunc(2*time.Since(began), next) }
}

func versions(budgets []*policyv1.PodDisruptionBudget) string {
	var all []string
	for _, budget := range budgets {
		all = append(all, budget.ResourceVersion)
	}
	return strings.Join(slices.Sorted(slices.Values(all)), ",")
}

func budgetNames(budgets []*policyv1.PodDisruptionBudget) string {
	var names []string
	for _, budget := range budgets {
		names = append(names, budget.Namespace+"/"+budget.Name)
	}
	return strings.Join(slices.Sorted(slices.Values(names)), ", ")
}
