//go:build peer

package bench

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// replay stands in front of the API server, and does what the rig's is too slow at with 150,000 pods. It sends each
// page of a list as it did the first time, until a node or a pod changes. And it lists one node's pods without reading all.
type replay struct {
	cluster   *largeCluster
	apiServer *httputil.ReverseProxy
	// pages holds an *httptest.ResponseRecorder for each URL.
	pages sync.Map
}

// startReplay returns the path of its kubeconfig.
func startReplay(b *testing.B, c *largeCluster) string {
	target, err := url.Parse(c.plane.Config.Host)
	check(b, err)
	c.replay.cluster, c.replay.apiServer = c, httputil.NewSingleHostReverseProxy(target)
	c.replay.apiServer.Transport, err = rest.TransportFor(c.plane.Config)
	check(b, err)
	c.replay.apiServer.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewUnstartedServer(&c.replay)
	server.EnableHTTP2 = true
	server.StartTLS()
	b.Cleanup(server.Close)

	path := filepath.Join(b.TempDir(), "kubeconfig")
	check(b, clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "rig", Contexts: map[string]*clientcmdapi.Context{"rig": {Cluster: "rig"}},
		Clusters: map[string]*clientcmdapi.Cluster{"rig": {Server: server.URL, InsecureSkipTLSVerify: true}},
	}, path))
	return path
}

func (s *replay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	node, ofOneNode := strings.CutPrefix(query.Get("fieldSelector"), "spec.nodeName=")
	switch {
	case ofOneNode:
		s.listPodsOn(w, r, node)
	case r.Method == http.MethodGet && query.Has("limit") && !query.Has("fieldSelector") && !strings.Contains(r.URL.Path, "poolwright.dev"):
		s.sendPage(w, r)
	default:
		if r.Method != http.MethodGet && strings.HasPrefix(r.URL.Path, "/api/v1/nodes") {
			s.pages.Clear()
		}
		s.apiServer.ServeHTTP(w, r)
	}
}

func (s *replay) sendPage(w http.ResponseWriter, r *http.Request) {
	known, _ := s.pages.Load(r.URL.String())
	page, recorded := known.(*httptest.ResponseRecorder)
	if !recorded {
		page = httptest.NewRecorder()
		if s.apiServer.ServeHTTP(page, r); page.Code == http.StatusOK {
			s.pages.Store(r.URL.String(), page)
		}
	}
	maps.Copy(w.Header(), page.Header())
	w.WriteHeader(page.Code)
	_, _ = w.Write(page.Body.Bytes()) // The program may have ended.
}

func (s *replay) listPodsOn(w http.ResponseWriter, r *http.Request, node string) {
	list := &corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
	for _, name := range s.cluster.podNamesOn(node) {
		pod, err := s.cluster.plane.Client.CoreV1().Pods(name.Namespace).Get(r.Context(), name.Name, metav1.GetOptions{})
		if err == nil {
			list.Items = append(list.Items, *pod)
		} else if !apierrors.IsNotFound(err) {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
	}
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	_ = storageCodec.Encode(list, w) // The program may have ended.
}
