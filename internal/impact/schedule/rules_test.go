package schedule_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact/schedule"
)

const (
	zone = corev1.LabelTopologyZone
	host = corev1.LabelHostname

	fits schedule.Rule = 0
)

type (
	nodes   = []*corev1.Node
	pods    = []*cluster.Pod
	volumes = []*corev1.PersistentVolume
	edits   = []f.Edit
)

// ruleCase asks whether the pod web-0 fits the node n1.
type ruleCase struct {
	name string
	// nodes defaults to n1 and n2 in zone a, and n3 in zone b.
	nodes   nodes
	others  pods
	volumes volumes
	pod     edits
	want    schedule.Rule
}

func run(t *testing.T, cases []ruleCase) {
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			if tc.nodes == nil {
				tc.nodes = nodes{f.Node("n1", "a"), f.Node("n2", "a"), f.Node("n3", "b")}
			}
			c := schedule.New(schedule.Objects{
				Nodes: tc.nodes, Pods: append(pods{f.Pod("web-0", "", tc.pod...)}, tc.others...),
				Volumes: tc.volumes, Claims: f.Claims(tc.volumes), CSINodes: []*storagev1.CSINode{f.CSINode("n1", 2)},
				Namespaces: []*corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: "bank", Labels: f.Labels("team=money")}}},
			})
			if reason := c.Check(c.Pods()[0], c.Node("n1")); ruleOf(reason) != tc.want {
				t.Errorf("got rule %d (%v), want %d", ruleOf(reason), reason, tc.want)
			}
		})
	}
}

func ruleOf(reason *schedule.Reason) schedule.Rule {
	if reason == nil {
		return fits
	}
	return reason.Rule
}

func TestNodeSelection(t *testing.T) {
	named := func(name string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchFields: f.Term("metadata.name", "In", name).MatchExpressions}
	}
	tainted := func(effect corev1.TaintEffect) nodes { return nodes{f.Node("n1", "a", f.Tainted("gpu", effect))} }
	run(t, []ruleCase{
		{name: "selector matches", pod: edits{f.Selects(zone + "=a")}},
		{name: "selector differs", pod: edits{f.Selects(zone + "=b")}, want: schedule.NodeSelector},
		{name: "an empty value needs the label", pod: edits{f.Selects("role=")}, want: schedule.NodeSelector},
		{name: "an empty value matches", nodes: nodes{f.Node("n1", "a", f.Label("role", ""))}, pod: edits{f.Selects("role=")}},
		{name: "any term will do", pod: edits{f.Requires(f.Term(zone, "In", "b"), f.Term("gpu", "DoesNotExist"))}},
		{
			name: "selector and affinity both hold", pod: edits{f.Selects(zone + "=b"), f.Requires(f.Term(zone, "Exists"))},
			want: schedule.NodeSelector,
		},
		{
			name: "an empty term matches nothing", pod: edits{f.Selects(zone + "=a"), f.Requires(corev1.NodeSelectorTerm{})},
			want: schedule.NodeSelector,
		},
		{
			name: "Gt", nodes: nodes{f.Node("n1", "a", f.Label("gen", "5"))}, pod: edits{f.Requires(f.Term("gen", "Gt", "5"))},
			want: schedule.NodeSelector,
		},
		{name: "this name", pod: edits{f.Requires(named("n1"))}},
		{name: "another name", pod: edits{f.Requires(named("n2"))}, want: schedule.NodeSelector},
		{name: "NoSchedule", nodes: tainted("NoSchedule"), want: schedule.Taint},
		{name: "NoExecute", nodes: tainted("NoExecute"), want: schedule.Taint},
		{name: "PreferNoSchedule", nodes: tainted("PreferNoSchedule")},
		{name: "tolerated", nodes: tainted("NoSchedule"), pod: edits{f.Tolerates("gpu")}},
		{name: "cordon", nodes: nodes{f.Node("n1", "a", f.Cordoned)}, want: schedule.Cordoned},
		{name: "cordon tolerated", nodes: nodes{f.Node("n1", "a", f.Cordoned)}, pod: edits{f.Tolerates("")}},
	})
}

func initContainer(requests string, sidecar bool, ports ...corev1.ContainerPort) f.Edit {
	return func(pod *cluster.Pod) {
		container := corev1.Container{Ports: ports, Resources: corev1.ResourceRequirements{Requests: f.Resources(requests)}}
		if sidecar {
			container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, container)
	}
}

func TestResources(t *testing.T) {
	overhead := func(pod *cluster.Pod) { pod.Spec.Overhead = f.Resources("cpu=1m") }
	podLevel := func(pod *cluster.Pod) {
		pod.Spec.Resources = &corev1.ResourceRequirements{Requests: f.Resources("cpu=5")}
	}
	shrinking := func(pod *cluster.Pod) {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
			Name: "main", Resources: &corev1.ResourceRequirements{Requests: f.Resources("cpu=4")},
		}}
	}
	finished := func(pod *cluster.Pod) { pod.Status.Phase = corev1.PodSucceeded }
	one := edits{f.Wants("cpu=1")}
	run(t, []ruleCase{
		{name: "exactly", pod: edits{f.Wants("cpu=4,memory=16Gi")}},
		{name: "too large", pod: edits{f.Wants("memory=17Gi")}, want: schedule.TooLarge},
		{name: "taken by a sibling", others: pods{f.Pod("web-1", "n1", f.Wants("cpu=3001m"))}, pod: one, want: schedule.NoRoom},
		{
			name: "taken by a daemon", others: pods{f.Pod("log", "n1", f.Wants("cpu=4"), f.OwnedBy("DaemonSet"))}, pod: one,
			want: schedule.TooLarge,
		},
		{
			name: "taken while terminating", others: pods{f.Pod("x", "n1", f.Wants("cpu=4"), f.Terminating)}, pod: one,
			want: schedule.NoRoom,
		},
		{name: "taken until resized", others: pods{f.Pod("x", "n1", f.Wants("cpu=1"), shrinking)}, pod: one, want: schedule.NoRoom},
		{name: "freed when finished", others: pods{f.Pod("x", "n1", f.Wants("cpu=4"), finished)}, pod: one},
		{name: "zero fits an overfull node", others: pods{f.Pod("x", "n1", f.Wants("cpu=5"))}, pod: edits{f.Wants("cpu=0")}},
		{name: "init containers run alone", pod: edits{f.Wants("cpu=4"), initContainer("cpu=4", false)}},
		{name: "large init container", pod: edits{initContainer("cpu=5", false)}, want: schedule.TooLarge},
		{name: "sidecars add", pod: edits{f.Wants("cpu=4"), initContainer("cpu=1", true)}, want: schedule.TooLarge},
		{
			name: "sidecars add to later init containers",
			pod:  edits{initContainer("cpu=1", true), initContainer("cpu=4", false)}, want: schedule.TooLarge,
		},
		{name: "overhead", pod: edits{f.Wants("cpu=4"), overhead}, want: schedule.TooLarge},
		{name: "pod level", pod: edits{f.Wants("cpu=1"), podLevel}, want: schedule.TooLarge},
		{name: "no GPU", pod: edits{f.Wants("nvidia.com/gpu=1")}, want: schedule.TooLarge},
		{name: "GPU", nodes: nodes{f.Node("n1", "a", f.Has("nvidia.com/gpu=1"))}, pod: edits{f.Wants("nvidia.com/gpu=1")}},
		{name: "huge pages", pod: edits{f.Wants("hugepages-2Mi=2Mi")}, want: schedule.TooLarge},
		{
			name: "storage", nodes: nodes{f.Node("n1", "a", f.Has("ephemeral-storage=1Gi"))},
			pod: edits{f.Wants("ephemeral-storage=2Gi")}, want: schedule.TooLarge,
		},
		{name: "pod count", nodes: nodes{f.Node("n1", "a", f.Has("pods=1"))}, others: pods{f.Pod("x", "n1")}, want: schedule.NoRoom},
	})
}

func TestHostPorts(t *testing.T) {
	on := func(address string) pods { return pods{f.Pod("x", "n1", f.Listens(address, 80, ""))} }
	run(t, []ruleCase{
		{name: "same", others: on(""), pod: edits{f.Listens("", 80, "TCP")}, want: schedule.HostPort},
		{name: "another port", others: on(""), pod: edits{f.Listens("", 81, "TCP")}},
		{name: "another protocol", others: on(""), pod: edits{f.Listens("", 80, "UDP")}},
		{name: "another address", others: on("10.0.0.1"), pod: edits{f.Listens("10.0.0.2", 80, "")}},
		{name: "every address wanted", others: on("10.0.0.1"), pod: edits{f.Listens("0.0.0.0", 80, "")}, want: schedule.HostPort},
		{name: "every address taken", others: on(""), pod: edits{f.Listens("10.0.0.2", 80, "")}, want: schedule.HostPort},
		{
			name: "sidecar", others: on(""), pod: edits{initContainer("", true, corev1.ContainerPort{HostPort: 80})},
			want: schedule.HostPort,
		},
		{name: "init container", others: on(""), pod: edits{initContainer("", false, corev1.ContainerPort{HostPort: 80})}},
	})
}

func scratch(pod *cluster.Pod) {
	pod.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}}}
}

func TestVolumes(t *testing.T) {
	anywhere := func(name string) *corev1.PersistentVolume { return f.Volume(name, "", "") }
	labelled := func(key, value string) volumes {
		volume := anywhere("data")
		volume.Labels = map[string]string{key: value}
		return volumes{volume}
	}
	exclusive := anywhere("data")
	exclusive.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
	data, three := edits{f.Mounts("data")}, volumes{anywhere("data"), anywhere("v1"), anywhere("v2")}
	run(t, []ruleCase{
		{name: "same zone", volumes: volumes{f.Volume("data", zone, "a")}, pod: data},
		{name: "another zone", volumes: volumes{f.Volume("data", zone, "b")}, pod: data, want: schedule.VolumeTopology},
		{name: "zone label", volumes: labelled(zone, "b"), pod: data, want: schedule.VolumeTopology},
		{name: "label of two zones", volumes: labelled(zone, "b__a"), pod: data},
		{name: "beta label", volumes: labelled(corev1.LabelFailureDomainBetaZone, "a"), pod: data},
		{name: "region label", volumes: labelled(corev1.LabelTopologyRegion, "r"), pod: data, want: schedule.VolumeTopology},
		{name: "node without a zone", nodes: nodes{f.Node("n1", "")}, volumes: labelled(zone, "b"), pod: data},
		{name: "ephemeral", volumes: volumes{f.Volume("web-0-scratch", zone, "b")}, pod: edits{scratch}, want: schedule.VolumeTopology},
		{name: "no claim", pod: data, want: schedule.VolumeMissing},
		{
			name: "ReadWriteOncePod", volumes: volumes{exclusive}, others: pods{f.Pod("x", "n3", data...)}, pod: data,
			want: schedule.VolumeInUse,
		},
		{name: "at the limit", volumes: three, others: pods{f.Pod("x", "n1", f.Mounts("v1"))}, pod: data},
		{
			name: "over the limit", volumes: three, others: pods{f.Pod("x", "n1", f.Mounts("v1"), f.Mounts("v2"))}, pod: data,
			want: schedule.AttachLimit,
		},
		{name: "attached already", volumes: three, others: pods{f.Pod("x", "n1", f.Mounts("v1"), f.Mounts("data"))}, pod: data},
	})
}

func TestPodAffinity(t *testing.T) {
	inBank := func(term *corev1.PodAffinityTerm) { term.Namespaces = []string{"bank"} }
	inTeam := func(list string) func(*corev1.PodAffinityTerm) {
		return func(term *corev1.PodAffinityTerm) { term.NamespaceSelector = f.Selector(list) }
	}
	noSelector := func(term *corev1.PodAffinityTerm) { term.LabelSelector = nil }
	db, banks := pods{f.Pod("db", "n2")}, pods{f.Pod("db", "n2", f.In("bank"))}
	run(t, []ruleCase{
		{name: "same zone", others: db, pod: edits{f.Near(zone, "app=db")}},
		{name: "another host", others: db, pod: edits{f.Near(host, "app=db")}, want: schedule.PodAffinity},
		{name: "nobody", pod: edits{f.Near(zone, "app=db")}, want: schedule.PodAffinity},
		{name: "first of its kind", pod: edits{f.Near(zone, "app=web")}},
		{name: "first, but no label", pod: edits{f.Near("rack", "app=web")}, want: schedule.PodAffinity},
		{name: "second of its kind", others: pods{f.Pod("web-1", "n3")}, pod: edits{f.Near(zone, "app=web")}, want: schedule.PodAffinity},
		{
			name: "one pod must match all terms", others: pods{db[0], f.Pod("cache", "n2")},
			pod: edits{f.Near(zone, "app=db"), f.Near(zone, "app=cache")}, want: schedule.PodAffinity,
		},
		{name: "apart by host", others: db, pod: edits{f.Apart(host, "app=db")}},
		{name: "apart by zone", others: db, pod: edits{f.Apart(zone, "app=db")}, want: schedule.PodAntiAffinity},
		{name: "apart by a missing label", others: db, pod: edits{f.Apart("rack", "app=db")}},
		{
			name: "apart from a terminating pod", others: pods{f.Pod("db", "n2", f.Terminating)},
			pod: edits{f.Apart(zone, "app=db")}, want: schedule.PodAntiAffinity,
		},
		{name: "empty selector", others: db, pod: edits{f.Apart(zone, "")}, want: schedule.PodAntiAffinity},
		{name: "no selector", others: db, pod: edits{f.Apart(zone, "", noSelector)}},
		{name: "own namespace only", others: banks, pod: edits{f.Apart(zone, "app=db")}},
		{name: "listed namespace", others: banks, pod: edits{f.Apart(zone, "app=db", inBank)}, want: schedule.PodAntiAffinity},
		{
			name: "selected namespace", others: banks, pod: edits{f.Apart(zone, "app=db", inTeam("team=money"))},
			want: schedule.PodAntiAffinity,
		},
		{name: "unselected own namespace", others: db, pod: edits{f.Apart(zone, "app=db", inTeam("team=money"))}},
		{name: "kept out by another pod", others: pods{f.Pod("db", "n2", f.Apart(zone, "app=web"))}, want: schedule.ExistingAntiAffinity},
		{name: "kept out by another pod in another namespace", others: pods{f.Pod("db", "n2", f.In("bank"), f.Apart(zone, "app=web"))}},
		{
			name: "kept out by another pod in all namespaces", others: pods{
				f.Pod("db", "n2", f.In("bank"), f.Apart(zone, "app=web", inTeam(""))),
			}, want: schedule.ExistingAntiAffinity,
		},
	})
}

func TestSpread(t *testing.T) {
	type constraint = corev1.TopologySpreadConstraint
	spread := func(edit func(*constraint)) f.Edit { return f.Spreads(zone, edit) }
	revision := func(value string) f.Edit { return func(pod *cluster.Pod) { pod.Labels["rev"] = value } }
	byRevision := spread(func(c *constraint) { c.MatchLabelKeys = []string{"rev"} })
	plain, inA, inBoth := edits{f.Spreads(zone)}, pods{f.Pod("web-1", "n2")}, pods{f.Pod("web-1", "n2"), f.Pod("web-2", "n3")}
	taintedB := nodes{f.Node("n1", "a"), f.Node("n2", "a"), f.Node("n3", "b", f.Tainted("gpu", "NoSchedule"))}
	run(t, []ruleCase{
		{name: "even", others: inBoth, pod: plain},
		{name: "skewed", others: inA, pod: plain, want: schedule.Spread},
		{name: "larger skew", others: inA, pod: edits{spread(func(c *constraint) { c.MaxSkew = 2 })}},
		{name: "only a preference", others: inA, pod: edits{spread(func(c *constraint) { c.WhenUnsatisfiable = corev1.ScheduleAnyway })}},
		{name: "no label", pod: edits{f.Spreads("rack")}, want: schedule.SpreadLabel},
		{name: "terminating", others: pods{f.Pod("web-1", "n2", f.Terminating)}, pod: plain},
		{name: "another namespace", others: pods{f.Pod("web-1", "n2", f.In("bank"))}, pod: plain},
		{
			name: "not its own kind", others: pods{f.Pod("db", "n2")},
			pod: edits{spread(func(c *constraint) { c.LabelSelector = f.Selector("app=db") })},
		},
		{name: "empty selector", others: inA, pod: edits{spread(func(c *constraint) { c.LabelSelector = f.Selector("") })}},
		{
			name: "too few domains", others: inBoth, pod: edits{spread(func(c *constraint) { c.MinDomains = new(int32(3)) })},
			want: schedule.Spread,
		},
		{name: "selector honoured", others: inA, pod: edits{f.Spreads(zone), f.Selects(zone + "=a")}},
		{name: "selector ignored", others: inA, want: schedule.Spread, pod: edits{
			spread(func(c *constraint) { c.NodeAffinityPolicy = new(corev1.NodeInclusionPolicyIgnore) }), f.Selects(zone + "=a"),
		}},
		{name: "taints ignored", nodes: taintedB, others: inA, pod: plain, want: schedule.Spread},
		{
			name: "taints honoured", nodes: taintedB, others: inA,
			pod: edits{spread(func(c *constraint) { c.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor) })},
		},
		{
			name: "same revision", others: pods{f.Pod("web-1", "n2", revision("1"))}, pod: edits{revision("1"), byRevision},
			want: schedule.Spread,
		},
		{name: "another revision", others: pods{f.Pod("web-1", "n2", revision("1"))}, pod: edits{revision("2"), byRevision}},
	})
}
