//go:build peer

package bench

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	"github.com/poolwright/poolwright/test/harness"
)

// largeCluster is a real API server with no scheduler, controllers or kubelets, which could not keep up on a small machine.
// Its objects are written straight into etcd, which is a hundred times as fast. While a pool rolls, standIn does their part.
type largeCluster struct {
	*user
	nodes   int
	sandbox *awssim.Cloud
	plane   *harness.ControlPlane
	etcd    *etcd.Client
	like    prototypes
	// ended counts the nodes that rolls have removed.
	ended  atomic.Int32
	replay replay

	// mu guards the rest, once standIn runs.
	mu      sync.Mutex
	pending []etcd.Op
	// machines are those of the rolled pool, and podsOn their pods, by the node's name.
	machines map[string]sandbox.Machine
	podsOn   map[string][]*corev1.Pod
	budgets  map[string]*policyv1.PodDisruptionBudget
}

func startLargeCluster(b *testing.B, nodes int) *largeCluster {
	box := harness.StartSandbox(b, awssim.Options{})
	c := &largeCluster{
		user: newUser(b, box.AWS, largePool(nodes, awssim.OldAL2023Image)), nodes: nodes, sandbox: box.Cloud, plane: harness.StartAPIServer(b),
		machines: map[string]sandbox.Machine{}, podsOn: map[string][]*corev1.Pod{}, budgets: map[string]*policyv1.PodDisruptionBudget{},
	}
	c.apply(b) // With no cluster, it does not wait for nodes.
	box.Cloud.SetLatency(latency)
	c.kubeconfig = c.plane.Kubeconfig
	var err error
	c.etcd, err = etcd.New(etcd.Config{Endpoints: []string{c.plane.Etcd}})
	check(b, err)
	b.Cleanup(func() { _ = c.etcd.Close() })

	c.like = newPrototypes(b, c.plane.Client)
	last := c.populate(b)
	c.commit(b)
	stored, err := c.plane.Client.CoreV1().Pods(last.Namespace).Get(b.Context(), last.Name, metav1.GetOptions{})
	check(b, err)
	events, err := c.plane.Client.CoreV1().Pods("").Watch(b.Context(), metav1.ListOptions{ResourceVersion: stored.ResourceVersion})
	check(b, err)
	var running sync.WaitGroup
	running.Go(func() { c.standIn(b, events) })
	b.Cleanup(running.Wait)
	return c
}

type storedObject interface {
	runtime.Object
	metav1.Object
}

var storageCodec = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

func etcdKey(prefix string, o metav1.Object) string {
	return path.Join("/registry", prefix, o.GetNamespace(), o.GetName())
}

// put stores an object at the next commit. The prefix is the API server's own for its resource.
func (c *largeCluster) put(b *testing.B, prefix string, o storedObject) {
	if o.GetUID() == "" {
		o.SetUID(uuid.NewUUID())
	}
	o.SetResourceVersion("")
	o.SetCreationTimestamp(longAgo)
	kinds, _, err := scheme.Scheme.ObjectKinds(o)
	must(err)
	o.GetObjectKind().SetGroupVersionKind(kinds[0])
	encoded, err := runtime.Encode(storageCodec, o)
	must(err)
	if c.pending = append(c.pending, etcd.OpPut(etcdKey(prefix, o), string(encoded))); len(c.pending) >= 64 {
		c.commit(b)
	}
}

func (c *largeCluster) remove(b *testing.B, prefix string, o metav1.Object) {
	c.pending = append(c.pending, etcd.OpDelete(etcdKey(prefix, o)))
	c.commit(b)
}

func (c *largeCluster) commit(b *testing.B) {
	if _, err := c.etcd.Txn(context.WithoutCancel(b.Context())).Then(c.pending...).Commit(); err != nil {
		b.Errorf("write to etcd: %v", err)
	}
	c.pending = nil
	c.replay.pages.Clear()
}

func (c *largeCluster) podNamesOn(node string) (names []types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pod := range c.podsOn[node] {
		names = append(names, types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name})
	}
	return names
}

// standIn makes nodes of the pool's new machines, and starts each evicted pod again on one of those.
func (c *largeCluster) standIn(b *testing.B, pods watch.Interface) {
	defer pods.Stop()
	for tick := time.Tick(200 * time.Millisecond); ; {
		select {
		case <-b.Context().Done():
			return
		case <-tick:
			c.followMachines(b)
		case event, open := <-pods.ResultChan():
			if pod, isPod := event.Object.(*corev1.Pod); isPod && event.Type == watch.Modified && pod.DeletionTimestamp != nil {
				c.replace(b, pod)
			} else if !open && b.Context().Err() == nil {
				b.Error("the watch of pods has ended")
				return
			}
		}
	}
}

func (c *largeCluster) followMachines(b *testing.B) {
	c.mu.Lock()
	defer c.mu.Unlock()
	gone := maps.Clone(c.machines)
	for _, machine := range c.sandbox.Machines() {
		if _, known := gone[machine.Name]; !known && !machine.Launching {
			c.addNode(b, machine, 0)
			c.commit(b)
		}
		delete(gone, machine.Name)
	}
	for name := range gone {
		for _, pod := range c.podsOn[name] {
			if pod.OwnerReferences[0].Kind != "DaemonSet" {
				b.Errorf("the pod %s was still on %s when its machine ended", pod.Name, name)
			}
			c.remove(b, "pods", pod)
		}
		c.remove(b, "minions", &metav1.ObjectMeta{Name: name})
		delete(c.machines, name)
		c.ended.Add(1)
	}
}

func (c *largeCluster) replace(b *testing.B, evicted *corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	from := evicted.Spec.NodeName
	i := slices.IndexFunc(c.podsOn[from], func(pod *corev1.Pod) bool { return pod.UID == evicted.UID })
	if i < 0 {
		return
	}
	pod := c.podsOn[from][i]
	c.podsOn[from] = slices.Delete(c.podsOn[from], i, i+1)
	c.remove(b, "pods", pod)

	// This is the emptiest new node, in the same zone if there is one.
	cost := func(m sandbox.Machine) int {
		if m.Zone == c.machines[from].Zone {
			return len(c.podsOn[m.Name])
		}
		return len(c.podsOn[m.Name]) + podsPerNode
	}
	current := slices.DeleteFunc(slices.Collect(maps.Values(c.machines)), func(m sandbox.Machine) bool { return m.Image != awssim.AL2023Image })
	pod.UID, pod.Spec.NodeName = "", slices.MinFunc(current, func(x, y sandbox.Machine) int { return cost(x) - cost(y) }).Name
	if pod.OwnerReferences[0].Kind != "StatefulSet" {
		pod.Name = fmt.Sprint(pod.GenerateName, rand.String(5))
	}
	c.addPod(b, pod)
	if budget := c.budgets[pod.Labels["app"]]; budget != nil {
		c.put(b, "poddisruptionbudgets", budget)
	}
	c.commit(b)
}
