package schedule_test

import (
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/impact/schedule"
)

func TestAddStartsDaemons(t *testing.T) {
	fromTemplate := func(pod *cluster.Pod) {
		pod.Spec.HostNetwork = true
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80}}
		pod.Spec.Containers[0].Resources.Limits = f.Resources("cpu=1")
	}
	agent, gpu := f.DaemonSet("agent", fromTemplate), f.DaemonSet("gpu", f.Selects("gpu=yes"), f.Wants("cpu=1"))
	c := schedule.New(schedule.Objects{DaemonSets: []*appsv1.DaemonSet{agent, gpu}, Pods: pods{
		f.Pod("small", "", f.Wants("cpu=3"), f.Near(host, "app=agent")),
		f.Pod("large", "", f.Wants("cpu=3001m")),
		f.Pod("proxy", "", f.Listens("", 80, "")),
	}})
	n := c.Add(f.Node("", "a"))
	for i, want := range []schedule.Rule{fits, schedule.TooLarge, schedule.HostPort} {
		if p := c.Pods()[i]; ruleOf(c.Check(p, n)) != want {
			t.Errorf("%s: got %v, want rule %d", p.Object.Name, c.Check(p, n), want)
		}
	}
	if n.DaemonSetRefusal(agent) != nil || ruleOf(n.DaemonSetRefusal(gpu)) != schedule.NodeSelector {
		t.Errorf("agent: %v; gpu: %v", n.DaemonSetRefusal(agent), n.DaemonSetRefusal(gpu))
	}
	if reason := c.Add(f.Node("", "a", f.Tainted(corev1.TaintNodeDiskPressure, "NoSchedule"))).DaemonSetRefusal(agent); reason != nil {
		t.Errorf("a daemon tolerates disk pressure, but %v", reason)
	}
}

func TestAddAppliesStorageDrivers(t *testing.T) {
	const own, unrelated = "topology.ebs.csi.aws.com/zone", "example.com/zone"
	disks := volumes{f.Volume("v1", own, "a"), f.Volume("v2", own, "a"), f.Volume("v3", unrelated, "a")}
	machine := func(name string) func(*corev1.Node) { return f.Label(corev1.LabelInstanceTypeStable, name) }
	c := schedule.New(schedule.Objects{
		Nodes:    nodes{f.Node("n1", "a", machine("small"), f.Label(unrelated, "dmz")), f.Node("n2", "a", machine("large"))},
		CSINodes: []*storagev1.CSINode{f.CSINode("n1", 1), f.CSINode("n2", 2)},
		Pods:     pods{f.Pod("db", "", f.Mounts("v1"), f.Mounts("v2")), f.Pod("x", "", f.Mounts("v3"))},
		Volumes:  disks, Claims: f.Claims(disks),
	})
	for _, tc := range []struct {
		pod           int
		zone, machine string
		want          schedule.Rule
	}{
		{0, "a", "large", fits},
		{0, "b", "large", schedule.VolumeTopology},
		{0, "a", "unseen", schedule.AttachLimit},
		{1, "a", "large", schedule.VolumeTopology},
	} {
		if reason := c.Check(c.Pods()[tc.pod], c.Add(f.Node("", tc.zone, machine(tc.machine)))); ruleOf(reason) != tc.want {
			t.Errorf("%+v: got %v", tc, reason)
		}
	}
}

func TestEvictedPodGetsNewEphemeralVolume(t *testing.T) {
	disks := volumes{f.Volume("web-0-scratch", zone, "a")}
	c := schedule.New(schedule.Objects{
		Nodes: nodes{f.Node("n1", "a"), f.Node("n2", "b")}, Pods: pods{f.Pod("web-0", "n1", scratch)}, Volumes: disks,
		Claims: f.Claims(disks),
	})
	p := c.Pods()[0]
	c.Remove(c.Node("n1"))
	if c.Find(p) != c.Node("n2") || !slices.Equal(p.Unknowns(), []schedule.Unknown{{Kind: schedule.UnboundClaim, Name: "web-0-scratch"}}) {
		t.Errorf("reason %v, unknowns %v", c.Explain(p), p.Unknowns())
	}
}

func TestUnknowns(t *testing.T) {
	c := schedule.New(schedule.Objects{Pods: pods{
		f.Pod("plain", "", func(pod *cluster.Pod) { pod.Spec.SchedulerName = corev1.DefaultSchedulerName }),
		f.Pod("odd", "", f.Apart(zone, "not a key=x"), func(pod *cluster.Pod) {
			pod.Spec.SchedulerName = "volcano"
			pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}}
			pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "quota"}}
			pod.Spec.Volumes = []corev1.Volume{{Name: "lun", VolumeSource: corev1.VolumeSource{ISCSI: &corev1.ISCSIVolumeSource{}}}}
		}),
	}})
	want := []schedule.Unknown{
		{Kind: schedule.OtherScheduler, Name: "volcano"}, {Kind: schedule.ResourceClaim, Name: "gpu"},
		{Kind: schedule.SchedulingGate, Name: "quota"}, {Kind: schedule.InlineDisk, Name: "lun"}, {Kind: schedule.InvalidSelector},
	}
	if plain, odd := c.Pods()[0].Unknowns(), c.Pods()[1].Unknowns(); len(plain) > 0 || !slices.Equal(odd, want) {
		t.Errorf("plain: %v; odd: %v", plain, odd)
	}
}

func TestPlaceAllReturnsToPodsThatWaitForOthers(t *testing.T) {
	c := schedule.New(schedule.Objects{Nodes: nodes{f.Node("n1", "a"), f.Node("n2", "b")}, Pods: pods{
		f.Pod("web", "", f.Near(host, "app=cache")), f.Pod("cache", ""), f.Pod("huge", "", f.Wants("cpu=9")),
	}})
	all := c.Pods()
	if left := c.PlaceAll(all); !slices.Equal(left, all[2:]) || all[0].Node() != all[1].Node() {
		t.Errorf("%d left; web is on %v", len(left), all[0].Node())
	}
}

func TestExplain(t *testing.T) {
	objects := schedule.Objects{
		Nodes: nodes{f.Node("n1", "a"), f.Node("n2", "a"), f.Node("n3", "b", f.Tainted("gpu", "NoSchedule"))},
		Pods: pods{
			f.Pod("db-1", "n1", f.Wants("cpu=3,memory=1Gi"), f.Apart(zone, "app=noisy")),
			f.Pod("db-2", "n2", f.Wants("cpu=1,memory=12Gi")),
		},
	}
	for _, tc := range []struct {
		want string
		pod  *cluster.Pod
	}{
		{"needs arch=amd64, which no available node has", f.Pod("x", "", f.Selects("arch=amd64,"+zone+"=a"))},
		{"does not tolerate the taint gpu:NoSchedule", f.Pod("x", "", f.Selects(zone+"=b"))},
		{"does not fit: no node has 5 CPU free, even when drained", f.Pod("x", "", f.Wants("cpu=5"), f.Tolerates("gpu"))},
		{"does not fit: no matching node has 3500m CPU free", f.Pod("x", "", f.Wants("cpu=3500m,memory=8Gi"))},
		{"does not fit: no matching node has 2 CPU and 8Gi memory free", f.Pod("x", "", f.Wants("cpu=2,memory=8Gi"))},
		{"does not fit: the anti-affinity of shop/db-1 keeps it out of a " + zone + " that has room", f.Pod("noisy", "")},
	} {
		with := objects
		with.Pods = append(pods{tc.pod}, objects.Pods...)
		c := schedule.New(with)
		if reason := c.Explain(c.Pods()[0]); reason == nil || reason.String() != tc.want {
			t.Errorf("got %q, want %q", reason, tc.want)
		}
	}
}
