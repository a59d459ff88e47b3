package kube_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/poolwright/poolwright/internal/kube"
)

// pagedPods serves three pods in protobuf, one to a page. Edit may change each reply, or return nil to say that the token has expired.
func pagedPods(t *testing.T, versions *[3]string, edit func(page int, reply []byte) []byte) *kube.Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.URL.Query().Get("continue"))
		name := fmt.Sprint("web-", page)
		list := &corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Items: []corev1.Pod{{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), ResourceVersion: versions[page]},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Env: []corev1.EnvVar{{Name: "PASSWORD"}}}}},
		}}}
		if page < 2 {
			list.Continue = strconv.Itoa(page + 1)
		}
		reply, _ := runtime.Encode(protobuf.NewSerializer(nil, nil), list)
		if reply = edit(page, reply); reply == nil {
			w.Header().Set("Content-Type", runtime.ContentTypeJSON)
			w.WriteHeader(http.StatusGone)
			reply = []byte(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}`)
		}
		_, _ = w.Write(reply)
	}))
	t.Cleanup(server.Close)
	client, err := kube.ForConfig("test", &rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestListsShareOnlyWhatHasNotChanged(t *testing.T) {
	versions := [3]string{"1", "1", "1"}
	client := pagedPods(t, &versions, func(_ int, reply []byte) []byte { return reply })
	first, err := client.Pods(t.Context())
	if err != nil || len(first) != 3 || first[2].Name != "web-2" || first[0].Spec.Containers[0].Env != nil {
		t.Fatalf("got %v and the error %v, want three slim pods", first, err)
	}
	versions[1] = "2"
	second, err := client.Pods(t.Context())
	if err != nil || second[0] != first[0] || second[1].ResourceVersion != "2" || first[1].ResourceVersion != "1" {
		t.Errorf("got %v and the error %v, want the same first pod and a new second one", second, err)
	}
}

func TestAListThatBreaksOffIsNeverTakenForWhole(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"cut short":         func(reply []byte) []byte { return reply[:len(reply)-20] },
		"empty":             func(reply []byte) []byte { return reply[:0] },
		"a proxy's message": func([]byte) []byte { return []byte("error: upstream unavailable") },
		"a proxy's JSON":    func([]byte) []byte { return []byte(`{"error": "upstream unavailable"}`) },
	} {
		for broken := range 3 {
			client := pagedPods(t, &[3]string{}, func(page int, reply []byte) []byte {
				if page == broken {
					return damage(reply)
				}
				return reply
			})
			if pods, err := client.Pods(t.Context()); err == nil || pods != nil {
				t.Errorf("with page %d %s, got %d pods and the error %v", broken, name, len(pods), err)
			}
		}
	}
}

func TestAListOutlastsADroppedConnection(t *testing.T) {
	var dropped atomic.Bool
	client := pagedPods(t, &[3]string{}, func(_ int, reply []byte) []byte {
		if dropped.CompareAndSwap(false, true) {
			panic(http.ErrAbortHandler)
		}
		return reply
	})
	if pods, err := client.Pods(t.Context()); err != nil || len(pods) != 3 {
		t.Errorf("got %d pods and the error %v, want 3", len(pods), err)
	}
}

func TestAListBeginsAgainIfItsTokenExpires(t *testing.T) {
	expired := false
	client := pagedPods(t, &[3]string{}, func(page int, reply []byte) []byte {
		if page == 2 && !expired {
			expired = true
			return nil
		}
		return reply
	})
	if pods, err := client.Pods(t.Context()); err != nil || len(pods) != 3 {
		t.Errorf("got %d pods and the error %v, want 3", len(pods), err)
	}
}
