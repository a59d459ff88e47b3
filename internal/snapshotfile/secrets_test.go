package snapshotfile

import (
	_ "embed"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwright/poolwright/internal/cluster"
)

// keptText lists every field of text that reaches a snapshot file, with one type on each line. Add one only if it cannot hold a secret.
//
//go:embed testdata/kept.txt
var keptText string

// slimmed returns a snapshot that has a marker in every string, as the reader of a cluster would leave it.
func slimmed(t *testing.T) *cluster.Snapshot {
	s := filled[cluster.Snapshot]()
	// These are the objects that SlimObject treats in a way of their own.
	cni := filled[appsv1.DaemonSet]()
	cni.Namespace, cni.Name = "kube-system", "aws-node"
	container := &cni.Spec.Template.Spec.Containers[0]
	container.EnvFrom, container.Env = nil, append(container.Env, corev1.EnvVar{Name: "MAX_ENI", Value: marker("EnvVar.value")})
	s.DaemonSets = append(s.DaemonSets, cni)
	s.Revisions[0].OwnerReferences[0].Kind = "StatefulSet"
	s.Revisions[0].Data.Raw = toJSON(t, s.StatefulSets[0])

	slimAll(s)
	// These are not the API's types. TestKarpentersObjectsHoldNoSecret covers how they are made.
	s.NodePools, s.NodeClaims, s.NodeClasses = nil, nil, nil
	return s
}

func slimAll(s *cluster.Snapshot) {
	for _, list := range reflect.ValueOf(s).Elem().Fields() {
		for i := 0; list.Kind() == reflect.Slice && i < list.Len(); i++ {
			if object, ok := list.Index(i).Interface().(metav1.Object); ok {
				cluster.SlimObject(object)
			}
		}
	}
}

func toJSON(t *testing.T, value any) []byte {
	data, err := json.Marshal(value)
	must(t, err)
	return data
}

func TestOnlyListedTextReachesTheFile(t *testing.T) {
	var found []string
	for _, match := range regexp.MustCompile(marker("(.*?)")).FindAllStringSubmatch(plainText(t, slimmed(t)), -1) {
		found = append(found, match[1])
	}
	found = slices.Compact(slices.Sorted(slices.Values(found)))
	var listed []string
	for line := range strings.Lines(keptText) {
		kind, fields, _ := strings.Cut(line, ":")
		for field := range strings.FieldsSeq(fields) {
			listed = append(listed, kind+"."+field)
		}
	}
	for _, field := range found {
		if !slices.Contains(listed, field) {
			t.Errorf("%s reaches the file; have cluster.SlimObject drop it, unless the check reads it", field)
		}
	}
	for _, field := range listed {
		if !slices.Contains(found, field) {
			t.Errorf("%s is listed, and does not reach the file", field)
		}
	}
}

func TestKarpentersObjectsHoldNoSecret(t *testing.T) {
	const meta = `"metadata": {"name": "KEPT", "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "SECRET"}}`
	const status = `"status": {"conditions": [{"type": "Ready", "status": "False", "message": "SECRET"}]}`
	object := func(spec string) []byte { return []byte("{" + meta + ", " + status + `, "spec": ` + spec + "}") }
	pool, err := cluster.DecodeNodePool(object(`{"template": {"metadata": {"annotations": {"token": "SECRET"}}}}`))
	must(t, err)
	claim, err := cluster.DecodeNodeClaim(object(`{}`))
	must(t, err)
	class, err := cluster.DecodeNodeClass(object(`{"userData": "SECRET", "role": "SECRET", "tags": {"SECRET": "SECRET"},
		"subnetSelectorTerms": [{"tags": {"a": "SECRET"}}], "blockDeviceMappings": [{"ebs": {"kmsKeyID": "SECRET"}}]}`))
	must(t, err)
	text := plainText(t, &cluster.Snapshot{
		NodePools: []*cluster.NodePool{pool}, NodeClaims: []*cluster.NodeClaim{claim}, NodeClasses: []*cluster.NodeClass{class},
	})
	if strings.Contains(text, "SECRET") || strings.Count(text, "KEPT") != 3 {
		t.Errorf("the file holds %s", text)
	}
}

func TestWhatIsDerivedFromArgumentsAndEnvironmentSurvives(t *testing.T) {
	pod, cni := &cluster.Pod{Spec: &corev1.PodSpec{}}, &appsv1.DaemonSet{}
	pod.Spec.Containers = []corev1.Container{{Args: []string{"--leader-elect", "--token=SECRET"}}}
	cni.Namespace, cni.Name = "kube-system", "aws-node"
	cni.Spec.Template.Spec.Containers = []corev1.Container{{Env: []corev1.EnvVar{{Name: "ENABLE_PREFIX_DELEGATION", Value: "true"}}}}
	for range 2 { // An informer may slim an object again.
		cluster.SlimObject(pod)
		cluster.SlimObject(cni)
	}
	s := &cluster.Snapshot{Time: someTime, Pods: []*cluster.Pod{pod}, DaemonSets: []*appsv1.DaemonSet{cni}}
	if text := plainText(t, s); strings.Contains(text, `"args"`) || strings.Contains(text, `"env"`) {
		t.Errorf("the file holds %s", text)
	}
	if got := roundTrip(t, s); !cluster.LeaderElected(got.Pods[0]) || !got.VPCCNI().PrefixDelegation {
		t.Errorf("got %+v and %+v", got.Pods[0], got.VPCCNI())
	}
}
