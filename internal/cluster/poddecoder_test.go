package cluster

import (
	"bytes"
	"math/rand"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"
)

func encode(t testing.TB, pod *corev1.Pod) []byte {
	encoded, err := pod.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

// wantAsSlim decodes pods in turn, and then compares each with what the plain way gives. So it also sees one pod change another.
func wantAsSlim(t *testing.T, encodings ...[]byte) (pods []*Pod) {
	t.Helper()
	d := PodDecoder{Interner: &Interner{}}
	var wanted []*Pod
	for _, encoded := range encodings {
		want := &corev1.Pod{}
		wantErr := want.Unmarshal(encoded)
		buffer := append([]byte{}, encoded...)
		got, err := d.Decode(buffer)
		clear(buffer)
		if wantErr == nil && err != nil {
			t.Fatal(err)
		} else if wantErr == nil {
			pods, wanted = append(pods, got), append(wanted, Slim(NewPod(want)))
		}
	}
	for i := range pods {
		if !bytes.Equal(encode(t, pods[i].ToV1()), encode(t, wanted[i].ToV1())) {
			t.Fatalf("pod %d (-want +got):\n%s", i, cmp.Diff(wanted[i], pods[i]))
		}
	}
	return pods
}

func replica(name string) *corev1.Pod {
	token := corev1.Volume{Name: "kube-api-access-" + name, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}}}
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{"app": "web"}, Annotations: map[string]string{"address": name, safeToEvict: "true"},
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "web", Controller: new(true)}},
			ManagedFields:   []metav1.ManagedFieldsEntry{{Manager: "kube-controller-manager", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{}}`)}},
		},
		Spec: corev1.PodSpec{
			NodeName: "node-" + name,
			Volumes:  []corev1.Volume{{Name: "cache", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}, token},
			Containers: []corev1.Container{{
				Name: "main", Env: []corev1.EnvVar{{Name: "NAME", Value: name}}, Resources: corev1.ResourceRequirements{Requests: requests},
				VolumeMounts: []corev1.VolumeMount{{Name: "cache"}, {Name: token.Name}},
			}},
		},
		Status: corev1.PodStatus{
			PodIP: name, StartTime: new(metav1.Unix(int64(len(name)), 0)),
			Conditions:        []corev1.PodCondition{{Type: corev1.PodScheduled, Status: "True"}, {Type: corev1.PodReady, Status: "True"}},
			ContainerStatuses: []corev1.ContainerStatus{{Name: "main", ContainerID: name, AllocatedResources: requests}},
		},
	}
}

func stateful(pod *corev1.Pod) {
	pod.Labels[appsv1.StatefulSetPodNameLabel], pod.Labels[appsv1.PodIndexLabel] = pod.Name, "index-"+pod.Name
	for _, name := range []string{"data", "logs"} {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name + "-" + pod.Name, ReadOnly: name == "logs"}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
	}
}

func TestPodDecoderDoesNotDecodeAReplicaAgain(t *testing.T) {
	d := PodDecoder{Interner: &Interner{}}
	first, second := encode(t, replica("a")), encode(t, replica("bb"))
	pods := wantAsSlim(t, first, second)
	if pods[0].Spec != pods[1].Spec {
		t.Error("the replicas do not share their spec")
	}
	_, _ = d.Decode(first)
	again := testing.AllocsPerRun(5, func() { _, _ = d.Decode(second) })
	plain := testing.AllocsPerRun(5, func() { _ = new(corev1.Pod).Unmarshal(second) })
	if again > plain/2 {
		t.Errorf("a replica takes %v allocations, and plain decoding %v", again, plain)
	}
}

func TestPodDecoderSeesWhatSetsAReplicaApart(t *testing.T) {
	for name, edit := range map[string]func(*corev1.Pod){
		"bound by its controller": func(p *corev1.Pod) { p.ManagedFields[0].FieldsV1 = metav1.NewFieldsV1(`{"f:spec":{"f:nodeName":{}}}`) },
		"tied to its node":        func(p *corev1.Pod) { tieToNode(&p.Spec, p.Spec.NodeName) },
		"protected":               func(p *corev1.Pod) { p.Annotations[safeToEvict] = "false" },
		"elects a leader":         func(p *corev1.Pod) { p.Annotations[leaderElectedAnnotation] = "true" },
		"not ready":               func(p *corev1.Pod) { p.Status.Conditions[1].Status = "False" },
		"not started":             func(p *corev1.Pod) { p.Spec.NodeName, p.Status.StartTime, p.Status.Conditions = "", nil, nil },
		"crashing":                func(p *corev1.Pod) { p.Status.ContainerStatuses[0].State.Waiting = &corev1.ContainerStateWaiting{} },
		"of a StatefulSet":        stateful,
		"with a name used twice":  func(p *corev1.Pod) { p.Spec.Volumes[1].Name = "cache" },
	} {
		t.Run(name, func(t *testing.T) {
			b, c := replica("b"), replica("c")
			edit(b)
			edit(c)
			wantAsSlim(t, encode(t, replica("a")), encode(t, b), encode(t, c), encode(t, replica("d")))
			wantAsSlim(t, encode(t, b), encode(t, replica("a")))
		})
	}
}

// It changes each field of a pod in turn, as deep as the decoder looks, so a field that Slim begins to keep is noticed here.
func TestPodDecoderAgreesWithSlimOnEveryField(t *testing.T) {
	for seed := range int64(3) {
		filler := randfill.New().RandSource(rand.NewSource(seed)).NilChance(0).NumElements(1, 1).Funcs(
			func(q *resource.Quantity, c randfill.Continue) {
				*q = *resource.NewQuantity(c.Int63n(1000), resource.DecimalSI)
			},
			func(f *metav1.FieldsV1, _ randfill.Continue) { *f = *metav1.NewFieldsV1("{}") },
			func(v *corev1.VolumeSource, _ randfill.Continue) { v.Projected = &corev1.ProjectedVolumeSource{} },
		)
		pod := replica("a")
		switch seed {
		case 2:
			stateful(pod)
		case 1:
			filler.Fill(pod)
			pod.Spec.EphemeralContainers, pod.Status.EphemeralContainerStatuses = nil, nil // They are large, and wholly dropped.
		}
		original := encode(t, pod)
		eachField(reflect.ValueOf(pod).Elem(), 4, func(field reflect.Value) {
			before := reflect.New(field.Type()).Elem()
			before.Set(field)
			field.SetZero()
			without := encode(t, pod)
			filler.Fill(field.Addr().Interface())
			wantAsSlim(t, original, without, encode(t, pod), original)
			field.Set(before)
		})
	}
}

func eachField(v reflect.Value, depth int, visit func(reflect.Value)) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			eachField(v.Elem(), depth, visit)
		}
	case reflect.Slice:
		for i := range v.Len() {
			eachField(v.Index(i), depth, visit)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if depth > 0 && field.Tag.Get("protobuf") != "" && value.CanSet() {
				visit(value)
				eachField(value, depth-1, visit)
			}
		}
	}
}

func FuzzPodDecoder(f *testing.F) {
	first := encode(f, replica("a"))
	second := replica("b")
	f.Add(encode(f, second))
	stateful(second)
	f.Add(encode(f, second))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		// An API server sends each field once and in order, which encoding it again makes so.
		var pod corev1.Pod
		if pod.Unmarshal(encoded) == nil {
			encoded = encode(t, &pod)
		}
		wantAsSlim(t, first, encoded, encoded, first)
	})
}
