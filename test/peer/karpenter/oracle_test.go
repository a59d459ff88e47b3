//go:build peer && linux

package karpenter

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// Pods stay Pending once they have been offered this many times with no new node and none placed.
	// The second time allows for a cache that was behind at the first.
	quietOffers = 2
	// Karpenter can go on launching nodes for a pod that the scheduler will not put on them.
	fruitlessOffers = 4
)

// trial plays one scenario on the rig. Nothing in this file knows what the check said.
type trial struct {
	*testCluster
	scenario *scenario
	edit     *edit
	replicas []*replica
	serial   int
	// story tells what happened, for when the check is wrong.
	story []string
}

// replica is a pod that the test looks after as a controller would.
type replica struct {
	*workload
	pod, node string
	// answer is Karpenter's event on its last pod, if the scheduler had no node for that.
	answer *corev1.Event
}

// outcome is what Karpenter and the scheduler made of an edit.
type outcome struct {
	// replaced and kept are the nodes that drifted or were deleted, and the rest.
	replaced, kept []string
	moved          int
	// pending counts each workload's pods that got no node, at the worse of the two times.
	pending map[string]int
}

func (t *trial) tell(format string, args ...any) {
	t.story = append(t.story, fmt.Sprintf(format, args...))
}

// populate has Karpenter provision the workloads. Pods that it cannot serve even now take no further part.
func (t *trial) populate() (running []*workload) {
	for _, daemon := range t.scenario.daemons {
		t.addDaemonSet(daemon)
		t.tell("DaemonSet %s", daemon)
	}
	for _, p := range t.scenario.pools {
		t.applyPool(p)
		t.tell("pool %s", p)
	}
	for _, w := range t.scenario.workloads {
		for range w.replicas {
			t.replicas = append(t.replicas, &replica{workload: w})
		}
	}
	t.place(t.replicas)
	t.replicas = slices.DeleteFunc(t.replicas, func(r *replica) bool { return r.node == "" })
	for _, r := range t.replicas {
		if !slices.Contains(running, r.workload) {
			t.tell("workload %s", r.workload)
		}
		running = append(running, r.workload)
	}
	t.tellNodes("before")
	return running
}

func (t *trial) tellNodes(when string) {
	for _, claim := range t.liveClaims() {
		var facts []string
		for _, key := range []string{corev1.LabelInstanceTypeStable, corev1.LabelTopologyZone, capacityTypeLabel, teamLabel, rankLabel} {
			facts = append(facts, claim.Labels[key])
		}
		for _, r := range t.replicas {
			if r.node == claim.Status.NodeName {
				facts = append(facts, r.name)
			}
		}
		t.tell("%s: node %s %s", when, claim.Name, strings.Join(facts, " "))
	}
}

// carryOut makes the edit, removes the nodes that Karpenter marks or deletes, and makes their pods again. It then does
// the same to the edited pool's other nodes, as their expiry would, since the check answers for those pods too.
func (t *trial) carryOut() outcome {
	before := t.liveClaims()
	for _, p := range t.edit.applied() {
		t.applyPool(p)
		t.tell("applied %s", p)
	}
	o := outcome{pending: map[string]int{}}
	var going, expiring []observed
	for _, claim := range t.judgeDrift(before) {
		ofEditedPool := claim.Labels[poolLabel] == t.edit.main.name
		if claim.is("Drifted") || (ofEditedPool && t.edit.deleted) {
			going, o.replaced = append(going, claim), append(o.replaced, claim.Status.NodeName)
			continue
		}
		o.kept = append(o.kept, claim.Status.NodeName)
		if ofEditedPool {
			expiring = append(expiring, claim)
		}
	}
	t.replace("after the edit", going, &o)
	if len(expiring) > 0 {
		t.replace("after expiry", expiring, &o)
	}
	return o
}

// replace removes some claims' nodes at once, and offers every pod that is then without one.
func (t *trial) replace(when string, claims []observed, o *outcome) {
	byNode := make([][]*replica, len(claims))
	for i, claim := range claims {
		t.tell("goes: %s", claim.Name)
		for _, r := range t.replicas {
			if r.node == claim.Status.NodeName {
				t.withdraw(r)
				byNode[i] = append(byNode[i], r)
				o.moved++
			}
		}
		if !t.edit.deleted {
			must(t.t, t.custom.Resource(nodeClaims).Delete(t.ctx, claim.Name, metav1.DeleteOptions{}))
		}
	}
	if t.edit.deleted {
		t.tell("deleted %s", t.edit.main.name)
		t.deletePool(t.edit.main.name)
	}
	t.awaitRemoval(claims)

	// Drift and expiry bring one node's pods at a time. All in one batch, they would go past a limit on nodes.
	if t.edit.main.limits["nodes"] != "" && !t.edit.deleted {
		for _, replicas := range byNode {
			t.place(replicas)
		}
	}
	pending := map[string]int{}
	for _, r := range t.place(slices.DeleteFunc(slices.Clone(t.replicas), func(r *replica) bool { return r.node != "" })) {
		pending[r.name]++
		o.pending[r.name] = max(o.pending[r.name], pending[r.name])
		t.tell("Pending: %s, %s", r.name, t.ownReasons(r.answer))
	}
	t.tellNodes(when)
}

// judgeDrift returns the claims once Karpenter has judged them. It writes nothing on one that has not drifted, but the pass that
// decides also sets Consolidatable. So once the pools ask for that condition, it shows that a claim has been judged.
func (t *trial) judgeDrift(claims []observed) (judged []observed) {
	for _, name := range t.poolNames {
		patch := []byte(`{"spec": {"disruption": {"consolidateAfter": "0s"}}}`)
		t.made(t.custom.Resource(nodePools).Patch(t.ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}))
	}
	for _, claim := range claims {
		judged = append(judged, t.awaitClaim(claim.Name, "Consolidatable"))
	}
	return judged
}

func (t *trial) awaitRemoval(claims []observed) {
	for _, claim := range claims {
		t.await("Karpenter to remove "+claim.Name, func() bool {
			_, claimErr := t.claims.Get(claim.Name)
			_, nodeErr := t.nodes.Get(claim.Status.NodeName)
			return apierrors.IsNotFound(claimErr) && apierrors.IsNotFound(nodeErr)
		})
	}
}

// place offers the replicas' pods, and starts the nodes that Karpenter launches for them, until that leads nowhere.
// It returns those that would stay Pending.
func (t *trial) place(replicas []*replica) []*replica {
	waiting := slices.Clone(replicas)
	for quiet, fruitless := 0, 0; len(waiting) > 0 && quiet < quietOffers && fruitless < fruitlessOffers; {
		offered := len(waiting)
		t.offer(waiting)
		waiting = slices.DeleteFunc(waiting, func(r *replica) bool { return r.node != "" })
		quiet, fruitless = quiet+1, fruitless+1
		if len(waiting) < offered {
			quiet, fruitless = 0, 0
		}
		if t.startNodes() {
			quiet = 0
		}
	}
	return waiting
}

// offer creates the pods together, and waits until each is bound or has Karpenter's answer. It deletes those that
// are not bound, so that no verdict waits on the scheduler's backoff, or on Karpenter repeating an event.
func (t *trial) offer(replicas []*replica) {
	for _, r := range replicas {
		t.serial++
		r.pod = fmt.Sprintf("%s-%d", r.name, t.serial)
		t.made(t.client.CoreV1().Pods(t.namespace).Create(t.ctx, r.newPod(t.namespace, r.pod), metav1.CreateOptions{}))
	}
	for _, r := range replicas {
		t.await("a node or Karpenter's event for "+r.pod, func() bool {
			r.node, r.answer = t.nodeOf(r.pod), t.eventOn(r.pod)
			return r.node != "" || r.answer != nil
		})
	}
	for _, r := range replicas {
		if r.node = t.nodeOf(r.pod); r.node == "" {
			t.withdraw(r)
		}
	}
}

func (t *trial) nodeOf(name string) string {
	if pod, err := t.pods.Pods(t.namespace).Get(name); err == nil {
		return pod.Spec.NodeName
	}
	return ""
}

func (t *trial) eventOn(pod string) *corev1.Event {
	events, err := t.events.Events(t.namespace).List(labels.Everything())
	must(t.t, err)
	for _, event := range events {
		if event.InvolvedObject.Name == pod && (event.Reason == "Nominated" || event.Reason == "FailedScheduling") {
			return event
		}
	}
	return nil
}

func (t *trial) withdraw(r *replica) {
	must(t.t, t.client.CoreV1().Pods(t.namespace).Delete(t.ctx, r.pod, metav1.DeleteOptions{}))
	r.pod, r.node = "", ""
}

// ownReasons shortens an event, which has a reason for each pool of every case. Only those about limits name their pool.
func (t *trial) ownReasons(event *corev1.Event) string {
	reasons := slices.DeleteFunc(strings.Split(event.Message, "; "), func(reason string) bool {
		return !strings.Contains(reason, t.namespace) || strings.Contains(reason, caseLabel)
	})
	return event.Reason + " " + strings.Join(reasons, "; ")
}
