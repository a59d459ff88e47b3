package schedule_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact/schedule"
)

// TestAgainstReference changes random clusters at random. After each change,
// the indexes must agree with a reference that keeps none.
func TestAgainstReference(t *testing.T) {
	seen := map[schedule.Rule]int{}
	for seed := range uint64(150) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		size := 2 + g.IntN(5)
		if seed%30 == 0 {
			size = 140 // More than two words of a node set.
		}
		objects := g.objects(size)
		c, ref := schedule.New(objects), newReference(objects)
		for step := range 25 {
			g.change(c, ref)
			for range 3 {
				p := pick(g, c.Pods()...)
				var fitting []*schedule.Node
				for _, n := range c.Nodes() {
					reason, want := c.Check(p, n), ref.fits(p.Object, n.Object.Name)
					if (reason == nil) != want {
						t.Fatalf("seed %d, step %d: %s on %s: got %v, want fit %t", seed, step, p.Object.Name, n.Object.Name, reason, want)
					}
					seen[ruleOf(reason)]++
					if want {
						fitting = append(fitting, n)
					}
				}
				found, reason := c.Find(p), c.Explain(p)
				some := len(fitting) > 0
				if some != (reason == nil) || some != (found != nil) || (some && !slices.Contains(fitting, found)) {
					t.Fatalf("seed %d, step %d: %s fits %d nodes, but Find gave %v and Explain %v", seed, step, p.Object.Name,
						len(fitting), found, reason)
				}
			}
		}
	}
	for rule := fits; rule <= schedule.Spread; rule++ {
		if seen[rule] == 0 && rule != schedule.VolumeMissing && rule != schedule.VolumeInUse {
			t.Errorf("no case came down to rule %d", rule)
		}
	}
}

// TestResetIsAsGoodAsNew includes pods whose replacements have other rules and labels, and nodes that leave and come back.
func TestResetIsAsGoodAsNew(t *testing.T) {
	describe := func(c *schedule.Cluster) (all []string) {
		for _, p := range c.Pods() {
			for _, n := range c.Nodes() {
				all = append(all, fmt.Sprintln(p.Object.Name, p.Object == p.Original, p.Terminating(), n.Object.Name, c.IsOpen(n), p.Node() == n,
					slices.Index(n.Pods(), p), len(n.Pods()), n.FreeShare(), ruleOf(c.Check(p, n)), c.Matches(p, n), slices.Contains(c.BestNodes(p), n)))
			}
		}
		return all
	}
	for seed := range uint64(60) {
		g := generator{rand.New(rand.NewPCG(seed, 1))}
		objects, next := g.objects(2+g.IntN(5)), map[*cluster.Pod]*cluster.Pod{}
		for _, pod := range objects.Pods {
			next[pod] = pick(g, pod, pod, g.pod(pick(g, "web", "db")))
		}
		objects.Next = func(pod *cluster.Pod) *cluster.Pod { return next[pod] }
		objects.DaemonSets = append(objects.DaemonSets, f.DaemonSet("cni", f.Wants("cpu=100m")))
		c, want := schedule.New(objects), describe(schedule.New(objects))
		c.Save()
		for range 3 {
			for range 20 {
				g.changeOrRestore(c)
			}
			c.Reset()
			if diff := cmp.Diff(want, describe(c)); diff != "" {
				t.Fatalf("seed %d (-new +reset):\n%s", seed, diff)
			}
		}
	}
}

func (g generator) changeOrRestore(c *schedule.Cluster) {
	if n := pick(g, c.Nodes()...); g.oneIn(8) {
		c.Remove(n)
		c.Add(g.node(""))
		c.Restore(n, n.Object)
	}
	ref := newReference(schedule.Objects{})
	for _, n := range c.Nodes() {
		ref.nodes[n.Object.Name] = n.Object.DeepCopy()
	}
	g.change(c, ref)
	c.Pick(pick(g, c.Pods()...), g.Rand) // This builds indexes, which Reset must keep right.
}

type generator struct{ *rand.Rand }

func pick[T any](g generator, options ...T) T { return options[g.IntN(len(options))] }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g generator) objects(size int) schedule.Objects {
	objects := schedule.Objects{
		Volumes:    volumes{f.Volume("v0", zone, "a"), f.Volume("v1", zone, "b"), f.Volume("v2", "", "")},
		Namespaces: []*corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: "bank", Labels: f.Labels("team=money")}}},
	}
	objects.Claims = f.Claims(objects.Volumes)
	for i := range size {
		objects.Nodes = append(objects.Nodes, g.node(fmt.Sprint("n", i)))
		objects.CSINodes = append(objects.CSINodes, f.CSINode(objects.Nodes[i].Name, 1))
	}
	for i := range 6 {
		template := g.pod(pick(g, "web", "db", "job"))
		for j := range 1 + g.IntN(4) {
			pod := template.DeepCopy()
			pod.Name, pod.Labels["rev"] = fmt.Sprintf("%s-%d-%d", pod.Name, i, j), pick(g, "1", "2")
			pod.NodeName = pick(g, pick(g, objects.Nodes...).Name, pick(g, objects.Nodes...).Name, "")
			if g.oneIn(6) {
				f.Terminating(pod)
			}
			objects.Pods = append(objects.Pods, pod)
		}
	}
	return objects
}

func (g generator) node(name string) *corev1.Node {
	node := f.Node(name, pick(g, "a", "a", "b", "b", "c", ""), f.Has(pick(g, "cpu=2", "cpu=8", "pods=4")),
		f.Label("disk", pick(g, "ssd", "hdd")))
	if g.oneIn(5) {
		f.Tainted("gpu", pick[corev1.TaintEffect](g, "NoSchedule", "NoExecute", "PreferNoSchedule"))(node)
	}
	return node
}

func (g generator) pod(app string) *cluster.Pod {
	selector := func() *metav1.LabelSelector {
		expression := func(operator metav1.LabelSelectorOperator) *metav1.LabelSelector {
			return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{
				Key: "app", Operator: operator, Values: []string{"web", "db"},
			}}}
		}
		return pick(g, f.Selector("app="+app), f.Selector("app="+app), f.Selector("app=db,rev=1"), f.Selector(""), nil,
			expression("In"), expression("NotIn"))
	}
	term := func(term *corev1.PodAffinityTerm) {
		term.LabelSelector, term.TopologyKey = selector(), pick(g, zone, host)
		term.Namespaces = pick(g, nil, nil, []string{"bank"}, []string{"bank", f.Namespace})
		term.NamespaceSelector = pick(g, nil, nil, f.Selector(""), f.Selector("team=money"))
	}
	spread := func(c *corev1.TopologySpreadConstraint) {
		policies := []*corev1.NodeInclusionPolicy{nil, new(corev1.NodeInclusionPolicyHonor), new(corev1.NodeInclusionPolicyIgnore)}
		c.LabelSelector, c.MaxSkew, c.MinDomains = selector(), pick[int32](g, 1, 1, 2), pick(g, nil, new(int32(3)))
		c.NodeAffinityPolicy, c.NodeTaintsPolicy, c.MatchLabelKeys = pick(g, policies...), pick(g, policies...),
			pick(g, nil, []string{"rev"})
	}
	pod := f.Pod(app, "", f.Wants(pick(g, "", "cpu=100m", "cpu=1", "cpu=3", "memory=9Gi")))
	for range g.IntN(4) {
		pick(g, f.Selects("disk=ssd"), f.Requires(f.Term(zone, pick[corev1.NodeSelectorOperator](g, "In", "NotIn"), "a", "c")),
			f.Tolerates(pick(g, "gpu", "")), f.Listens(pick(g, "", "10.0.0.1", "10.0.0.2"), 80, "TCP"),
			f.Mounts(pick(g, "v0", "v1", "v2")),
			f.Near("", "", term), f.Apart("", "", term), f.Spreads(zone, spread), f.Spreads(host, spread))(pod)
	}
	if len(pod.Spec.Volumes) == 0 && g.oneIn(4) {
		pod.Namespace = "bank"
	}
	return pod
}

// change makes the same change to the cluster and the reference.
func (g generator) change(c *schedule.Cluster, ref *reference) {
	p, n := pick(g, c.Pods()...), pick(g, c.Nodes()...)
	name := n.Object.Name
	choice := g.IntN(16)
	switch {
	case choice == 0 && len(c.Nodes()) > 1:
		c.Remove(n)
		delete(ref.nodes, name)
		for pod, on := range ref.on {
			if on == name {
				ref.evict(pod)
			}
		}
	case choice <= 1:
		template := g.node("")
		added := c.Add(template).Object.Name
		ref.nodes[added] = template.DeepCopy()
		ref.nodes[added].Labels[host] = added
	case choice <= 3:
		like := g.node(name)
		c.Relabel(n, like.Labels, like.Spec.Taints)
		ref.nodes[name].Labels, ref.nodes[name].Spec.Taints = like.Labels, slices.Clone(like.Spec.Taints)
	case choice == 4:
		c.Cordon(n)
		f.Cordoned(ref.nodes[name])
		f.Tainted(corev1.TaintNodeUnschedulable, "NoSchedule")(ref.nodes[name])
	case choice == 5 && g.oneIn(2):
		c.Close(n)
		ref.closed[name] = true
	case choice <= 7:
		c.Evict(p)
		ref.evict(p.Object)
	case choice == 8:
		c.Unplace(p)
		delete(ref.on, p.Object)
	default:
		c.Place(p, n)
		ref.on[p.Object] = name
	}
}
