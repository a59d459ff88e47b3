//go:build peer

package peer

import (
	"slices"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwright/poolwright/internal/sandbox"
)

// handFleet has the machines that a test gives it.
type handFleet struct {
	machines atomic.Pointer[[]sandbox.Machine]
}

func (f *handFleet) set(machines ...sandbox.Machine) { f.machines.Store(&machines) }

func (f *handFleet) Machines() []sandbox.Machine { return *f.machines.Load() }

// Watch has nobody to tell, since the kubelets poll.
func (*handFleet) Watch(func()) (cancel func()) { return func() {} }

// onOneMachine returns a world with one node, whose machine it also returns.
func onOneMachine(t *testing.T) (*managedWorld, *handFleet, sandbox.Machine) {
	t.Parallel()
	fleet := &handFleet{}
	fleet.set()
	w := newManagedWorld(t, fleet, nil)
	m := sandbox.Machine{
		ProviderID: "hand:///" + w.name, Name: w.name, CPUs: 2, MemoryMiB: 4096, MaxPods: 32, KubeletVersion: "v1.33.5",
		Labels: map[string]string{worldLabel: w.name, "tier": "a", "dropped": "x"},
		Taints: []sandbox.Taint{{Key: "dropped", Effect: "PreferNoSchedule"}},
	}
	fleet.set(m)
	w.awaitNodes()
	return w, fleet, m
}

func TestKubeletsFollowAManagedService(t *testing.T) {
	w, fleet, m := onOneMachine(t)
	node := w.nodes()[0]
	if got, want := settingsOf(node), "dropped:PreferNoSchedule dropped=x tier=a"; got != want {
		t.Errorf("the node joined with %s, want %s", got, want)
	}
	if pods, version := node.Status.Allocatable.Pods().Value(), node.Status.NodeInfo.KubeletVersion; pods != 32 || version != m.KubeletVersion {
		t.Errorf("the node has room for %d pods and runs %s, want 32 and %s", pods, version, m.KubeletVersion)
	}
	w.deploy(shop)
	foreign := []byte(`[{"op": "add", "path": "/metadata/labels/foreign", "value": "kept"},
		{"op": "add", "path": "/spec/taints/-", "value": {"key": "foreign", "effect": "PreferNoSchedule"}}]`)
	must(w.Client.CoreV1().Nodes().Patch(t.Context(), node.Name, types.JSONPatchType, foreign, metav1.PatchOptions{}))(t)

	m.Labels, m.Taints = map[string]string{worldLabel: w.name, "tier": "b"}, []sandbox.Taint{{Key: "only", Value: "db", Effect: "NoExecute"}}
	fleet.set(m)
	await(t, "the node to follow", func() bool {
		return settingsOf(w.nodes()[0]) == "foreign:PreferNoSchedule foreign=kept only=db:NoExecute tier=b"
	})
	await(t, "the taint to drive the pods out", func() bool { return w.pods.Ready(shop.name) == 0 })
}

func TestChecksSeeAManagedServiceBreakABudget(t *testing.T) {
	w, fleet, m := onOneMachine(t)
	w.deploy(shop)
	w.drainer.Cordon(m.ProviderID, true)
	await(t, "the budget to stop the drain", func() bool { return w.drainer.Evict(m.ProviderID, false) == shop.least })
	if forced := w.drainer.Forced(); len(forced) > 0 {
		t.Errorf("a drain with no force deleted %v", forced)
	}

	await(t, "force to finish the drain", func() bool { return w.drainer.Evict(m.ProviderID, true) == 0 })
	spare := m
	spare.ProviderID, spare.Name = m.ProviderID+"-spare", m.Name+"-spare"
	fleet.set(spare)
	lost, ready := w.awaitNodes(), []bool{w.drainer.Ready(m.ProviderID), w.drainer.Ready(spare.ProviderID)}
	if len(lost) > 0 || !slices.Equal(ready, []bool{false, true}) {
		t.Errorf("the pods %v were lost, and the old and new machines' readiness is %v", lost, ready)
	}
	if forced, fewest := w.drainer.Forced(), w.pods.settle(t)[shop.name].fewestReady; len(forced) != shop.least || fewest != 0 {
		t.Errorf("the checks saw %v forced and at least %d Ready, want %d forced and 0 Ready", forced, fewest, shop.least)
	}
}

func TestChecksSeeAManagedMachineEndUndrained(t *testing.T) {
	w, fleet, _ := onOneMachine(t)
	w.deploy(shop)
	fleet.set()
	if lost := w.awaitNodes(); len(lost) != shop.replicas {
		t.Errorf("the kubelets lost %v, want %d pods", lost, shop.replicas)
	}
}
