package cluster_test

import (
	"encoding/json"
	"errors"
	"math/rand"
	"reflect"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"

	"github.com/poolwright/poolwright/internal/cluster"
)

func TestSlimObjectKeepsSelectorsAndNoSecrets(t *testing.T) {
	const (
		meta     = `"metadata": {"annotations": {"a": "SECRET"}, "ownerReferences": [{"kind": "StatefulSet", "controller": true}]}`
		template = `"template": {"metadata": {"annotations": {"a": "SECRET"}}, "spec": {"nodeSelector": {"disk": "KEPT"}, "containers": [{
			"args": ["SECRET"], "env": [{"value": "SECRET"}], "lifecycle": {"preStop": {"exec": {"command": ["SECRET"]}}},
			"livenessProbe": {"httpGet": {"host": "db", "httpHeaders": [{"value": "SECRET"}]}}}]}}`
		webhooks = `"webhooks": [{"clientConfig": {"url": "SECRET"}}, {"clientConfig": {"service": {"name": "KEPT", "path": "SECRET"}}}]`
	)
	for _, tc := range []struct {
		object metav1.Object
		body   string
		keeps  bool
	}{
		{&appsv1.Deployment{}, `"spec": {"replicas": 0, ` + template + `}`, true},
		{&appsv1.StatefulSet{}, `"spec": {` + template + `}`, true},
		{&appsv1.ReplicaSet{}, `"spec": {` + template + `}`, true},
		{&appsv1.ReplicaSet{}, `"spec": {"replicas": 0, ` + template + `}`, false},
		{&appsv1.ControllerRevision{}, `"data": {"spec": {` + template + `}}`, true},
		{&batchv1.Job{}, `"spec": {` + template + `}`, true},
		{&batchv1.Job{}, `"spec": {` + template + `}, "status": {"conditions": [{"type": "Complete", "status": "True"}]}`, false},
		{&batchv1.CronJob{}, `"spec": {"jobTemplate": {` + meta + `, "spec": {` + template + `}}}`, true},
		{&corev1.Service{}, `"spec": {"selector": {"app": "KEPT"}}`, true},
		{&storagev1.StorageClass{}, `"parameters": {"Type": "KEPT", "key": "SECRET"}`, true},
		{&corev1.ServiceAccount{}, `"secrets": [{"name": "SECRET"}]`, false},
		{&admissionv1.MutatingWebhookConfiguration{}, webhooks, true},
		{&admissionv1.ValidatingWebhookConfiguration{}, webhooks, true},
	} {
		if err := json.Unmarshal([]byte("{"+meta+", "+tc.body+"}"), tc.object); err != nil {
			t.Fatal(err)
		}
		cluster.SlimObject(tc.object)
		kept, err := json.Marshal(tc.object)
		if err != nil || strings.Contains(string(kept), "SECRET") || strings.Contains(string(kept), "KEPT") != tc.keeps {
			t.Errorf("%T: kept %s, %v", tc.object, kept, err)
		}
	}
}

type message interface {
	metav1.Object
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

func TestUnkeptNamesOnlyWhatSlimObjectDrops(t *testing.T) {
	filler := randfill.New().RandSource(rand.NewSource(1)).NilChance(0).NumElements(2, 2).Funcs(
		func(*resource.Quantity, randfill.Continue) {}, func(*metav1.FieldsV1, randfill.Continue) {},
	)
	for _, object := range []message{
		&corev1.Node{}, &corev1.LimitRange{}, &corev1.Service{}, &appsv1.Deployment{}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{},
		&appsv1.DaemonSet{}, &batchv1.Job{},
	} {
		slimmed := func(encoded []byte, err error) message {
			decoded := reflect.New(reflect.TypeOf(object).Elem()).Interface().(message)
			if err := errors.Join(err, decoded.Unmarshal(encoded)); err != nil {
				t.Fatal(err)
			}
			cluster.SlimObject(decoded)
			return decoded
		}
		filler.Fill(object)
		whole, err := object.Marshal()
		mask := cluster.Unkept(object)
		less, maskErr := mask.AppendWithout(nil, whole)
		if !reflect.DeepEqual(slimmed(whole, err), slimmed(less, maskErr)) || (len(less) < len(whole)) != (mask != nil) {
			t.Errorf("%T: %d of %d bytes are left, and they must give the same", object, len(less), len(whole))
		}
	}
}

func TestOldRevision(t *testing.T) {
	const ofDeployment = `"metadata": {"ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "controller": true}]}`
	for body, want := range map[string]bool{
		ofDeployment + `, "spec": {"replicas": 0}`:                                              true,
		ofDeployment + `, "spec": {"replicas": 1}`:                                              false,
		ofDeployment + `, "spec": {"replicas": 0}, "status": {"replicas": 1}`:                   false,
		`"spec": {"replicas": 0}`:                                                               false,
		strings.Replace(ofDeployment, "apps/", "example.com/", 1) + `, "spec": {"replicas": 0}`: false,
	} {
		var set appsv1.ReplicaSet
		if err := json.Unmarshal([]byte("{"+body+"}"), &set); err != nil || cluster.OldRevision(&set) != want {
			t.Errorf("%s: want %t, and the error is %v", body, want, err)
		}
		if encoded, err := set.Marshal(); err != nil || cluster.IsOldRevision(encoded) != want {
			t.Errorf("%s, encoded: want %t, and the error is %v", body, want, err)
		}
	}
}
