package impact_test

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
)

const enforce = "pod-security.kubernetes.io/enforce"

func onHostNetwork(pod *cluster.Pod) { pod.Spec.HostNetwork = true }

func TestPodSecurity(t *testing.T) {
	probesHost := func(pod *cluster.Pod) {
		pod.Spec.Containers[0].LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Host: "db"}}}
	}
	hardened := func(pod *cluster.Pod) {
		pod.Spec.SecurityContext = &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		}
		pod.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		}
	}
	under := func(labels string, edits ...f.Edit) func(*world) {
		return func(w *world) {
			w.labelNamespace(labels)
			w.run("web", "n0 n1", edits...)
		}
	}
	runCases(t, []checkCase{
		{"baseline", under(enforce+"=baseline", onHostNetwork), findings{"not-recreated web": "baseline, which forbids host namespaces"}},
		{"baseline is met", under(enforce + "=baseline"), nil},
		{"a level that only warns", under("pod-security.kubernetes.io/warn=restricted", onHostNetwork), nil},
		{"restricted", under(enforce + "=restricted"), findings{"not-recreated web": "runAsNonRoot"}},
		{"restricted is met", under(enforce+"=restricted", hardened), nil},
		{"an injected sidecar", under(enforce+"=restricted", hardened, withSidecar("")), findings{"not-recreated web": "capabilities"}},
		{"a rule of the latest version", under(enforce+"=baseline", probesHost), findings{"not-recreated web": "host"}},
		{"a version before that rule", under(enforce+"=baseline,"+enforce+"-version=v1.33", probesHost), nil},
		{"a server before that rule", func(w *world) {
			under(enforce+"=baseline", probesHost)(w)
			w.ServerVersion = "v1.33.0"
			w.editTemplates(kubelet("v1.33.0"))
		}, nil},
		{"the template has been mended", func(w *world) {
			w.labelNamespace(enforce + "=baseline")
			w.revise(w.runStatefulSet("n0 n1", onHostNetwork), "db-v2")
		}, nil},
		{"the new nodes would wait for a DaemonSet's pod", func(w *world) {
			w.labelNamespace(enforce + "=baseline")
			w.runDaemonSet("agent", "n0 n1", onHostNetwork)
		}, findings{"not-recreated agent": "host namespaces"}},
		{"no pod is evicted", func(w *world) {
			under(enforce+"=baseline", onHostNetwork)(w)
			w.relabel(f.Label("team", "a"))
		}, nil},
	})
}

func (w *world) addQuota(hard, used string) *corev1.ResourceQuota {
	quota := &corev1.ResourceQuota{ObjectMeta: named("team")}
	quota.Status.Hard, quota.Status.Used = f.Resources(hard), f.Resources(used)
	w.Quotas = append(w.Quotas, quota)
	return quota
}

func TestQuotas(t *testing.T) {
	under := func(hard, used string, scopes ...corev1.ResourceQuotaScope) func(*world) {
		return func(w *world) {
			w.run("web", "n0 n1", f.Wants("cpu=1"))
			w.addQuota(hard, used).Spec.Scopes = scopes
		}
	}
	forClass := func(operator corev1.ScopeSelectorOperator) func(*world) {
		return func(w *world) {
			under("pods=1", "pods=2")(w)
			w.Quotas[0].Spec.ScopeSelector = &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{
				{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: operator, Values: []string{"high"}},
			}}
		}
	}
	runCases(t, []checkCase{
		{"lowered", under("requests.cpu=1", "requests.cpu=2"), findings{"not-recreated web": "allows 1 of requests.cpu, and the pods need 2"}},
		{"full, and each pod frees its own share", under("cpu=2,pods=2", "cpu=2,pods=2"), nil},
		{"over in what the pods do not use", under("services=1,requests.example.com/gpu=1", "services=2,requests.example.com/gpu=2"), nil},
		{"a count of objects", under("count/pods=1", "count/pods=2"), findings{"not-recreated web": "count/pods"}},
		{"a limit must be stated", under("limits.memory=9Gi", "limits.memory=0"), findings{"not-recreated web": "to set limits.memory"}},
		{"a default states it", func(w *world) {
			under("limits.memory=9Gi", "limits.memory=0")(w)
			w.addLimitRange(corev1.LimitRangeItem{Default: f.Resources("memory=4Gi")})
		}, nil},
		{"the defaults add up to too much", func(w *world) {
			under("limits.memory=9Gi", "limits.memory=0")(w)
			w.addLimitRange(corev1.LimitRangeItem{Default: f.Resources("memory=5Gi")})
		}, findings{"not-recreated web": "need 10Gi"}},
		{"only the pods that grow are to blame", func(w *world) {
			under("cpu=4", "cpu=4")(w)
			w.revise(w.runStatefulSet("n0 n1", f.Wants("cpu=1")), "db-v2", f.Wants("cpu=2"))
		}, findings{"not-recreated db": "need 6"}},
		{"a surge node needs one more DaemonSet pod", func(w *world) {
			w.runDaemonSet("agent", "n0 n1")
			w.addQuota("pods=2", "pods=2")
			w.change.Removal.MaxSurge = 1
		}, findings{"not-recreated agent": "on a surge node"}},
		{"there is room for it", func(w *world) {
			w.runDaemonSet("agent", "n0 n1")
			w.addQuota("pods=3", "pods=2")
			w.change.Removal.MaxSurge = 1
		}, nil},
		{"an unfinished roll has its surge node already", func(w *world) {
			w.midRoll()
			w.runDaemonSet("agent", "n0 n1 new")
			w.addQuota("pods=3", "pods=3")
		}, nil},
		{"another scope", under("pods=1", "pods=2", corev1.ResourceQuotaScopeBestEffort), nil},
		{"one of two scopes", under("pods=1", "pods=2", corev1.ResourceQuotaScopeNotBestEffort, corev1.ResourceQuotaScopeTerminating), nil},
		{"its scope", under("pods=1", "pods=2", corev1.ResourceQuotaScopeNotTerminating), findings{"not-recreated web": "pods"}},
		{"another priority class", forClass(corev1.ScopeSelectorOpIn), nil},
		{"all but that class", forClass(corev1.ScopeSelectorOpNotIn), findings{"not-recreated web": "pods"}},
		{"a new default class puts the pods under it", func(w *world) {
			forClass(corev1.ScopeSelectorOpIn)(w)
			w.Quotas[0].Status.Used = f.Resources("pods=0")
			w.PriorityClasses = []*schedulingv1.PriorityClass{{ObjectMeta: metav1.ObjectMeta{Name: "high"}, GlobalDefault: true}}
		}, findings{"not-recreated web": "need 2"}},
	})
}

func TestLimitRanges(t *testing.T) {
	under := func(item corev1.LimitRangeItem, edits ...f.Edit) func(*world) {
		return func(w *world) {
			w.run("web", "n0 n1", append([]f.Edit{f.Wants("cpu=1")}, edits...)...)
			w.addLimitRange(item)
		}
	}
	type item = corev1.LimitRangeItem
	one, two, three := f.Resources("cpu=1"), f.Resources("cpu=2"), f.Resources("cpu=3")
	oldDefault := f.Annotated(cluster.LimitRangerAnnotation + "=LimitRanger plugin set: cpu limit for container main")
	runCases(t, []checkCase{
		{"within", under(item{Min: one, Max: two, MaxLimitRequestRatio: two}, limits("cpu=2")), nil},
		{"max", under(item{Max: two}, limits("cpu=3")), findings{"not-recreated web": "maximum of 2 for cpu"}},
		{"max, which also is the default", under(item{Max: two, Default: two}), nil},
		{"max, lowered with the default that the pod had", under(item{Max: two, Default: two}, limits("cpu=3"), oldDefault), nil},
		{"min", under(item{Min: two}), findings{"not-recreated web": "minimum of 2"}},
		{"ratio", under(item{MaxLimitRequestRatio: two}, limits("cpu=3")), findings{"not-recreated web": "maxLimitRequestRatio"}},
		{"a default limit below the request", under(item{Default: one}, f.Wants("cpu=2")), findings{"not-recreated web": "default limit"}},
		{"the whole pod", under(item{Type: corev1.LimitTypePod, Max: three}, limits("cpu=3"), withSidecar("cpu=3")),
			findings{"not-recreated web": "the pod has a request of 4"}},
	})
}

func TestWhatAPodNamesMustExist(t *testing.T) {
	names := func(pod *cluster.Pod) {
		pod.Spec.ServiceAccountName, pod.Spec.PriorityClassName, pod.Spec.RuntimeClassName = "web", "high", new("kata")
	}
	without := func(remove func(*world)) func(*world) {
		return func(w *world) {
			w.run("web", "n0 n1", names)
			w.ServiceAccounts = []*corev1.ServiceAccount{{ObjectMeta: named("web")}}
			w.PriorityClasses = []*schedulingv1.PriorityClass{{ObjectMeta: metav1.ObjectMeta{Name: "high"}}}
			w.RuntimeClasses = []*nodev1.RuntimeClass{{ObjectMeta: metav1.ObjectMeta{Name: "kata"}}}
			remove(w)
		}
	}
	runCases(t, []checkCase{
		{"all there", without(func(*world) {}), nil},
		{"account", without(func(w *world) { w.ServiceAccounts[0].Namespace = "other" }), findings{"not-recreated web": "ServiceAccount web"}},
		{"priority class", without(func(w *world) { w.PriorityClasses = nil }), findings{"not-recreated web": "PriorityClass high"}},
		{"runtime class", without(func(w *world) { w.RuntimeClasses = nil }), findings{"not-recreated web": "RuntimeClass kata"}},
		{"the class was only the default", without(func(w *world) {
			w.PriorityClasses = nil
			w.addReplicaSet("web").Generation = 1
		}), nil},
		{"the runtime class selects another value", without(func(w *world) {
			w.editPods(f.Selects("tier=web"))
			w.addReplicaSet("web", names, f.Selects("tier=web")).Generation = 1
			w.RuntimeClasses[0].Scheduling = &nodev1.Scheduling{NodeSelector: f.Labels("tier=kata")}
		}), findings{"not-recreated web": "different values of tier"}},
		{"namespace", without(func(w *world) { w.labelNamespace("").Status.Phase = corev1.NamespaceTerminating }),
			findings{"not-recreated web": "namespace is being deleted"}},
		{"what cannot be read is not missing", without(func(w *world) {
			w.ServiceAccounts, w.PriorityClasses, w.RuntimeClasses = nil, nil, nil
			w.Unread = []cluster.Resource{cluster.PriorityClasses, cluster.RuntimeClasses, cluster.ServiceAccounts}
		}), findings{"not-simulated web": "priority classes, runtime classes, service accounts were not checked"}},
	})
}

func TestOrderedStatefulSets(t *testing.T) {
	// The pod that is down is on a node of another pool.
	withDown := func(ordinal int, edit func(*world, *cluster.Pod)) func(*world) {
		return func(w *world) {
			w.Nodes = append(w.Nodes, newNode("other", "a"))
			w.runStatefulSet("n0 n0 n1")
			pod := w.Pods[ordinal]
			pod.NodeName, pod.Status = "other", cluster.PodStatus{Phase: corev1.PodRunning}
			edit(w, pod)
		}
	}
	waiting := func(reason string) func(*world, *cluster.Pod) {
		return func(_ *world, pod *cluster.Pod) {
			pod.Status.Phase = corev1.PodPending
			state := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: state}}
		}
	}
	pending := func(selector string) func(*world, *cluster.Pod) {
		return func(w *world, pod *cluster.Pod) {
			w.editTemplates(f.Label("disk", "fast"))
			pod.NodeName, pod.Spec.NodeSelector = "", f.Labels(selector)
			pod.Status.Conditions = []corev1.PodCondition{
				{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
			}
		}
	}
	asIs := func(*world, *cluster.Pod) {}
	unreadyFor := func(age time.Duration, statuses ...corev1.ContainerStatus) func(*world, *cluster.Pod) {
		return func(w *world, pod *cluster.Pod) {
			pod.Status.Conditions = []corev1.PodCondition{
				{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: *w.ago(age)},
			}
			pod.Status.ContainerStatuses = statuses
		}
	}
	restarted := func(times int32, age time.Duration) corev1.ContainerStatus {
		ended := &corev1.ContainerStateTerminated{FinishedAt: *new(world).ago(age)}
		return corev1.ContainerStatus{RestartCount: times, LastTerminationState: corev1.ContainerState{Terminated: ended}}
	}
	startingFor := func(age time.Duration) func(*world, *cluster.Pod) {
		return func(w *world, pod *cluster.Pod) {
			waiting("ContainerCreating")(w, pod)
			pod.Status.StartTime = w.ago(age)
		}
	}
	deleted := func(node string, age time.Duration) func(*world, *cluster.Pod) {
		return func(w *world, pod *cluster.Pod) { pod.NodeName, pod.DeletionTimestamp = node, w.ago(age) }
	}
	absent := func(w *world, pod *cluster.Pod) {
		w.Pods = slices.DeleteFunc(w.Pods, func(other *cluster.Pod) bool { return other == pod })
	}
	inDoubt := findings{"not-simulated db": "none after db-0 while that is not Ready, which it may soon be"}
	held := findings{"not-recreated db": "none after db-0 while that is not Ready (2 pods)"}
	runCases(t, []checkCase{
		{"the first is down", withDown(0, asIs), held},
		{"the second is down", withDown(1, asIs), findings{"not-recreated db": "after db-1 while that is not Ready (1 pod)"}},
		{"the last is down", withDown(2, asIs), nil},
		{"Parallel", withDown(0, func(w *world, _ *cluster.Pod) {
			w.StatefulSets[0].Spec.PodManagementPolicy = appsv1.ParallelPodManagement
		}), nil},
		{"an unfinished rollout has moved it", withDown(0, func(w *world, _ *cluster.Pod) {
			w.Nodes[0].Annotations = map[string]string{cluster.RolloutAnnotation: "taint"}
			w.change.Nodes = append(w.change.Nodes, "other")
		}), nil},
		{"it is starting", withDown(0, waiting("ContainerCreating")), nil},
		{"it has been starting for a minute", withDown(0, startingFor(time.Minute)), nil},
		{"and for an hour", withDown(0, startingFor(time.Hour)), held},
		{"it has just failed a probe", withDown(0, unreadyFor(20*time.Second)), inDoubt},
		{"after restarts long ago", withDown(0, unreadyFor(20*time.Second, restarted(9, 24*time.Hour))), inDoubt},
		{"in a crash loop", withDown(0, unreadyFor(20*time.Second, restarted(9, 20*time.Second))), held},
		{"it has failed its probe for an hour", withDown(0, unreadyFor(time.Hour)), held},
		{"it is stopping", withDown(0, deleted("other", time.Second)), nil},
		{"it never stops", withDown(0, deleted("other", time.Hour)), findings{"not-recreated db": "stays Terminating"}},
		{"but its node goes", withDown(0, deleted("n0", time.Hour)), findings{"slow-drain db": "past its deletion time"}},
		{"no scheduler tries it", withDown(0, func(w *world, pod *cluster.Pod) {
			pod.NodeName, pod.CreationTimestamp = "", *w.ago(time.Hour)
		}), held},
		{"it is not made", withDown(0, absent), findings{"not-recreated db": "db-0 while that does not exist"}},
		{"it waits for its turn", withDown(0, func(w *world, pod *cluster.Pod) {
			waiting("ContainerCreating")(w, pod)
			absent(w, w.Pods[1])
		}), findings{"budget-exhausted db": "only 1 of its 2 pods"}},
		{"it cannot start", withDown(0, waiting("ImagePullBackOff")), held},
		{"it fits nowhere", withDown(0, pending("disk=slow")), held},
		{"the change gives it a node", withDown(0, pending("disk=fast")), nil},
	})
}

func TestAStatefulSetWhoseUpdateIsStuck(t *testing.T) {
	updated := func(at int32, status cluster.PodStatus) func(*world) {
		return func(w *world) {
			set := w.runStatefulSet("n0 n0 n1")
			w.revise(set, "db-v2")
			partition(set, at)
			w.Pods[2].Labels[appsv1.ControllerRevisionHashLabelKey], w.Pods[2].Status = "db-v2", status
		}
	}
	crashing := cluster.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{RestartCount: 5}}}
	recovered := crashing
	recovered.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	runCases(t, []checkCase{
		{"the new revision crashes", updated(0, crashing), findings{"not-recreated db": "db-v2, of which no pod is Ready (2 pods)"}},
		{"it has just started", updated(0, cluster.PodStatus{Phase: corev1.PodRunning}), findings{"not-simulated db": "Ready yet"}},
		{"it is Ready", updated(0, recovered), nil},
		{"a partition keeps the others from it", updated(2, crashing), nil},
	})
}

func TestADaemonSetWhoseUpdateIsStuck(t *testing.T) {
	updated := func(revision string, restarts int32, ready corev1.ConditionStatus) func(*world) {
		return func(w *world) {
			w.runDaemonSet("agent", "n0 n1", f.Labelled("controller-revision-hash=v1,pod-template-generation=9"))
			w.DaemonSets[0].Status = appsv1.DaemonSetStatus{CurrentNumberScheduled: 2, UpdatedNumberScheduled: 1}
			f.Labelled("controller-revision-hash=" + revision + ",pod-template-generation=10")(w.Pods[1])
			w.Pods[1].Status.Conditions[0].Status = ready
			w.Pods[1].Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: restarts}}
		}
	}
	crashes := updated("v2", 5, corev1.ConditionFalse)
	runCases(t, []checkCase{
		{"the new revision crashes", crashes, findings{"not-recreated agent": "v2, of which no pod is Ready"}},
		{"it has just started", updated("v2", 0, corev1.ConditionFalse), findings{"not-simulated agent": "Ready yet"}},
		{"it is Ready", updated("v2", 5, corev1.ConditionTrue), nil},
		{"the update has been undone", updated("v1", 5, corev1.ConditionFalse), nil},
		{"no node is launched", func(w *world) {
			crashes(w)
			w.change.Removal.Nodes, w.change.NewTemplate = w.change.Nodes[:1], false
			w.size(1, 1)
		}, nil},
	})
}
