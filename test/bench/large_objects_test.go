//go:build peer

package bench

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/poolwright/poolwright/internal/sandbox"
)

const (
	largePools  = 5
	podsPerNode = 30
	namespaces  = 100
	csiDriver   = "ebs.csi.aws.com"
)

var daemonSets = []string{"logs", "metrics"}

// populate makes five pools, of which the first is the sandbox's. Each node has a pod of each DaemonSet, and 28 others: half
// of workloads with 12 replicas, and half of those with 100. It returns the last pod.
func (c *largeCluster) populate(b *testing.B) (last *corev1.Pod) {
	rand.Seed(1)
	for i := range namespaces {
		name := fmt.Sprint("team-", i)
		c.put(b, "namespaces", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name}}})
	}
	for _, name := range daemonSets {
		w := workload{name: name, namespace: "team-0", cpu: 50}
		c.put(b, "serviceaccounts", &corev1.ServiceAccount{ObjectMeta: w.meta(metav1.ObjectMeta{})})
		c.put(b, "daemonsets", &appsv1.DaemonSet{
			ObjectMeta: w.meta(metav1.ObjectMeta{}), Spec: appsv1.DaemonSetSpec{Selector: w.selector(), Template: c.template(w)},
		})
	}
	ours := c.sandbox.Machines()
	if len(ours) != c.nodes/largePools {
		b.Fatalf("the pool has %d machines, want %d", len(ours), c.nodes/largePools)
	}
	count := 0
	for pool := range largePools {
		machines := interleaveZones(ours)
		for i := range machines {
			if m := &machines[i]; pool > 0 {
				m.Name = fmt.Sprintf("ip-10-%d-%d-%d.ec2.internal", 100+pool, i/250, i%250)
				m.ProviderID = fmt.Sprintf("aws:///%s/i-%09d%08d", m.Zone, pool, i)
			}
			c.addNode(b, machines[i], pool)
		}
		for slot := range podsPerNode - len(daemonSets) {
			for nodes := range slices.Chunk(machines, []int{12, 100}[slot/14]) {
				count++
				last = c.addWorkload(b, workload{
					name: fmt.Sprint("service-", count), namespace: fmt.Sprint("team-", count%namespaces), cpu: 60 + count%9*10,
					pool: fmt.Sprint("pool-", pool), selectsPool: slot%2 == 0, budgeted: slot%3 == 0,
					spread: slot%7 == 0, apart: slot%7 == 1, stateful: slot%7 == 2,
				}, nodes)
			}
		}
	}
	return last
}

// interleaveZones puts machines in an order that spreads every run of them over the zones.
func interleaveZones(machines []sandbox.Machine) []sandbox.Machine {
	rank, seen := map[string]int{}, map[string]int{}
	for _, m := range machines {
		rank[m.Name] = seen[m.Zone]
		seen[m.Zone]++
	}
	return slices.SortedFunc(slices.Values(machines), func(x, y sandbox.Machine) int {
		return cmp.Or(rank[x.Name]-rank[y.Name], strings.Compare(x.Zone, y.Zone))
	})
}

func (c *largeCluster) addNode(b *testing.B, machine sandbox.Machine, pool int) {
	node := c.like.node.DeepCopy()
	node.Name, node.Spec.ProviderID, node.Spec.Taints = machine.Name, machine.ProviderID, nil
	maps.Copy(node.Labels, map[string]string{
		corev1.LabelHostname: machine.Name, corev1.LabelTopologyZone: machine.Zone, "topology." + csiDriver + "/zone": machine.Zone,
		"pool": fmt.Sprint("pool-", pool),
	})
	if pool == 0 {
		c.machines[machine.Name], node.Labels["poolwright.dev/pool"] = machine, "pool-0"
	} else {
		node.Labels["eks.amazonaws.com/nodegroup"] = node.Labels["pool"]
	}
	c.put(b, "minions", node)
	c.put(b, "csinodes", &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: storagev1.CSINodeSpec{
		Drivers: []storagev1.CSINodeDriver{{
			Name: csiDriver, NodeID: path.Base(machine.ProviderID), TopologyKeys: []string{"topology." + csiDriver + "/zone"},
			Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(25))},
		}},
	}})
	for _, name := range daemonSets {
		pod := c.pod(workload{name: name, namespace: "team-0", cpu: 50}, "DaemonSet", name, machine.Name)
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{machine.Name}},
			}}},
		}}}
		c.addPod(b, pod)
	}
}

func (c *largeCluster) addPod(b *testing.B, pod *corev1.Pod) {
	c.put(b, "pods", pod)
	if _, mayRoll := c.machines[pod.Spec.NodeName]; mayRoll {
		c.podsOn[pod.Spec.NodeName] = append(c.podsOn[pod.Spec.NodeName], pod)
	}
}

type workload struct {
	name, namespace, pool                          string
	cpu                                            int
	selectsPool, budgeted, spread, apart, stateful bool
}

func (w workload) labels() map[string]string {
	return map[string]string{
		"app": w.name, "app.kubernetes.io/name": w.name, "app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/version": "2.14.3",
		"team": w.namespace,
	}
}

func (w workload) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": w.name}}
}

func (w workload) meta(like metav1.ObjectMeta) metav1.ObjectMeta {
	like.Name, like.Namespace, like.Labels, like.Generation, like.UID = w.name, w.namespace, w.labels(), 1, uidOf(w.name)
	return like
}

func uidOf(name string) types.UID {
	return types.UID(fmt.Sprintf("%x", sha256.Sum256([]byte(name)))[:36])
}

func ownedBy(kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{
		APIVersion: "apps/v1", Kind: kind, Name: name, UID: uidOf(name), Controller: new(true), BlockOwnerDeletion: new(true),
	}}
}

// addWorkload puts one pod on each of the nodes, and returns the last. A Deployment also has two old ReplicaSets.
func (c *largeCluster) addWorkload(b *testing.B, w workload, nodes []sandbox.Machine) (pod *corev1.Pod) {
	replicas, hash := int32(len(nodes)), rand.String(10)
	meta := w.meta(c.like.deployment.ObjectMeta)
	c.put(b, "serviceaccounts", &corev1.ServiceAccount{ObjectMeta: w.meta(metav1.ObjectMeta{})})
	c.put(b, "services/specs", &corev1.Service{ObjectMeta: w.meta(metav1.ObjectMeta{}), Spec: corev1.ServiceSpec{
		ClusterIP: corev1.ClusterIPNone, Selector: w.selector().MatchLabels, Ports: []corev1.ServicePort{{Name: "http", Port: 80}},
	}})
	if w.budgeted {
		c.budgets[w.name] = &policyv1.PodDisruptionBudget{
			ObjectMeta: w.meta(metav1.ObjectMeta{}),
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: w.selector(), MaxUnavailable: new(intstr.FromInt32(1))},
			Status: policyv1.PodDisruptionBudgetStatus{
				ObservedGeneration: 1, DisruptionsAllowed: 1, CurrentHealthy: replicas, DesiredHealthy: replicas - 1, ExpectedPods: replicas,
			},
		}
		c.put(b, "poddisruptionbudgets", c.budgets[w.name])
	}
	if w.stateful {
		revision := w.name + "-" + hash
		c.put(b, "statefulsets", &appsv1.StatefulSet{
			ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: &replicas, Selector: w.selector(), Template: c.template(w)},
			Status: appsv1.StatefulSetStatus{
				ObservedGeneration: 1, Replicas: replicas, ReadyReplicas: replicas, CurrentReplicas: replicas, UpdatedReplicas: replicas,
				AvailableReplicas: replicas, CurrentRevision: revision, UpdateRevision: revision,
			},
		})
		for i, node := range nodes {
			pod = c.pod(w, "StatefulSet", w.name, node.Name)
			pod.Name = fmt.Sprint(w.name, "-", i)
			pod.Spec.Hostname, pod.Labels[appsv1.StatefulSetPodNameLabel] = pod.Name, pod.Name
			pod.Labels[appsv1.PodIndexLabel], pod.Labels[appsv1.ControllerRevisionHashLabelKey] = fmt.Sprint(i), revision
			c.addVolume(b, pod, node.Zone)
			c.addPod(b, pod)
		}
		return pod
	}

	deployment := c.like.deployment.DeepCopy()
	deployment.ObjectMeta, deployment.Spec.Replicas, deployment.Spec.Selector, deployment.Spec.Template = meta, &replicas, w.selector(), c.template(w)
	deployment.Status = appsv1.DeploymentStatus{
		ObservedGeneration: 1, Replicas: replicas, UpdatedReplicas: replicas, ReadyReplicas: replicas, AvailableReplicas: replicas,
	}
	c.put(b, "deployments", deployment)
	for hash, count := range map[string]int32{hash: replicas, rand.String(10): 0, rand.String(10): 0} {
		set := &appsv1.ReplicaSet{
			ObjectMeta: w.meta(meta), Spec: appsv1.ReplicaSetSpec{Replicas: &count, Selector: w.selector(), Template: c.template(w)},
			Status: appsv1.ReplicaSetStatus{ObservedGeneration: 1, Replicas: count, ReadyReplicas: count, AvailableReplicas: count},
		}
		set.Name, set.UID, set.OwnerReferences = w.name+"-"+hash, uidOf(w.name+"-"+hash), ownedBy("Deployment", w.name)
		for _, labels := range []map[string]string{set.Labels, set.Spec.Selector.MatchLabels, set.Spec.Template.Labels} {
			labels[appsv1.DefaultDeploymentUniqueLabelKey] = hash
		}
		c.put(b, "replicasets", set)
	}
	for _, node := range nodes {
		pod = c.pod(w, "ReplicaSet", w.name+"-"+hash, node.Name)
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = hash
		c.addPod(b, pod)
	}
	return pod
}

func (c *largeCluster) addVolume(b *testing.B, pod *corev1.Pod, zone string) {
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("20Gi")}
	modes, claim := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, "data-"+pod.Name
	volume := "pvc-" + string(uidOf(claim))
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
		Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}},
	})
	c.put(b, "persistentvolumeclaims", &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: claim, Labels: map[string]string{"app": pod.Labels["app"]}},
		Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: modes, VolumeName: volume, Resources: corev1.VolumeResourceRequirements{Requests: size}},
		Status:     corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: size},
	})
	c.put(b, "persistentvolumes", &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: volume}, Spec: corev1.PersistentVolumeSpec{
		Capacity: size, AccessModes: modes, ClaimRef: &corev1.ObjectReference{Namespace: pod.Namespace, Name: claim},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: csiDriver, VolumeHandle: "vol-" + rand.String(17)}},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}},
		}}}},
	}})
}

func (c *largeCluster) template(w workload) corev1.PodTemplateSpec {
	template := *c.like.deployment.Spec.Template.DeepCopy()
	template.Labels = w.labels()
	w.customize(&template.Spec)
	return template
}

func (w workload) customize(spec *corev1.PodSpec) {
	app := &spec.Containers[0]
	app.Image, app.Resources.Requests[corev1.ResourceCPU] = "registry.example.com/"+w.name+":2.14.3", resource.MustParse(fmt.Sprint(w.cpu, "m"))
	for i := range app.Env {
		app.Env[i].Value = fmt.Sprintf("https://%s.%s.svc.cluster.local/%d", w.name, w.namespace, i)
	}
	spec.ServiceAccountName, spec.DeprecatedServiceAccount = w.name, w.name
	if w.selectsPool {
		spec.NodeSelector = map[string]string{"pool": w.pool}
	}
	if w.spread {
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: w.selector()},
		}
	}
	if w.apart {
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: w.selector()}},
		}}
	}
}

// pod has its own name, addresses, container IDs and volume for its token, as real ones do.
func (c *largeCluster) pod(w workload, ownerKind, owner, node string) *corev1.Pod {
	pod := c.like.pod.DeepCopy()
	pod.Namespace, pod.GenerateName, pod.Name, pod.UID = w.namespace, owner+"-", owner+"-"+rand.String(8), ""
	pod.Labels, pod.OwnerReferences, pod.Spec.NodeName = w.labels(), ownedBy(ownerKind, owner), node
	w.customize(&pod.Spec)
	token := "kube-api-access-" + rand.String(5)
	pod.Spec.Volumes[len(pod.Spec.Volumes)-1].Name = token
	pod.Status.PodIP = fmt.Sprintf("10.%d.%d.%d", rand.Intn(256), rand.Intn(256), rand.Intn(256))
	pod.Status.PodIPs[0].IP, pod.Annotations["cni.projectcalico.org/podIP"] = pod.Status.PodIP, pod.Status.PodIP
	for i := range pod.Spec.Containers {
		container, status := &pod.Spec.Containers[i], &pod.Status.ContainerStatuses[i]
		container.VolumeMounts[len(container.VolumeMounts)-1].Name = token
		status.ContainerID, status.Image = "containerd://"+rand.String(64), container.Image
		status.AllocatedResources, status.Resources = container.Resources.Requests, &container.Resources
	}
	return pod
}
