// Package kubeapi serves a simulated cluster over HTTP, for tests that run the program in a process of its own.
package kubeapi

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"
)

type apiServer struct{ client *fake.Clientset }

// Serve takes the client of a simulated cluster, and listens on loopback.
func Serve(client kubernetes.Interface) *httptest.Server {
	return httptest.NewServer(apiServer{client.(*fake.Clientset)})
}

// apiPath captures a group, a version, a namespace, a resource, a name and a subresource.
var apiPath = regexp.MustCompile(`^/(?:api|apis/([^/]+))/([^/]+)(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?(?:/([^/]+))?$`)

var kinds = testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme)

func (s apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	err := s.serve(w, r)
	if err == nil {
		return
	}
	failure, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		failure = apierrors.NewBadRequest(err.Error())
	}
	w.WriteHeader(int(failure.ErrStatus.Code))
	_ = json.NewEncoder(w).Encode(withKind(&failure.ErrStatus)) // The program may have ended.
}

func (s apiServer) serve(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path == "/version" {
		version, err := s.client.Discovery().ServerVersion()
		return errors.Join(err, json.NewEncoder(w).Encode(version))
	}
	if r.URL.Path == "/apis/poolwright.dev/v1" || r.URL.Path == "/apis/karpenter.sh/v1" {
		return apierrors.NewNotFound(schema.GroupResource{}, "") // It has no CRDs.
	}
	action, err := actionOf(r)
	if err != nil {
		return err
	}
	if action.GetVerb() == "watch" {
		return s.watch(w, r, action)
	}
	reply, err := s.client.Invokes(action, nil)
	if err != nil {
		return err
	}
	if reply == nil {
		reply = &metav1.Status{Status: metav1.StatusSuccess}
	}
	return json.NewEncoder(w).Encode(withKind(reply))
}

func (s apiServer) watch(w http.ResponseWriter, r *http.Request, action clienttesting.Action) error {
	stream, err := s.client.InvokesWatch(action)
	if err != nil {
		return err
	}
	defer stream.Stop()
	for http.NewResponseController(w).Flush() == nil {
		select {
		case <-r.Context().Done():
			return nil
		case event, open := <-stream.ResultChan():
			if !open {
				return nil
			}
			// If this fails, so does the next flush.
			_ = json.NewEncoder(w).Encode(metav1.WatchEvent{Type: string(event.Type), Object: runtime.RawExtension{Object: withKind(event.Object)}})
		}
	}
	return nil
}

// actionOf returns the call of the fake clientset that a request stands for.
func actionOf(r *http.Request) (clienttesting.Action, error) {
	path, query := apiPath.FindStringSubmatch(r.URL.Path), r.URL.Query()
	if path == nil || query.Has("sendInitialEvents") { // An informer then lists and watches.
		return nil, errors.New(r.URL.String() + " is not simulated")
	}
	resource := schema.GroupVersionResource{Group: path[1], Version: path[2], Resource: path[4]}
	namespace, name, subresource := path[3], path[5], path[6]
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	decode := func(into runtime.Object) runtime.Object {
		into, _, err = scheme.Codecs.UniversalDeserializer().Decode(body, nil, into)
		return into
	}
	var action clienttesting.Action
	switch {
	case r.Method == http.MethodPost:
		options := metav1.CreateOptions{DryRun: query["dryRun"]}
		action = clienttesting.NewCreateSubresourceActionWithOptions(resource, name, subresource, namespace, decode(nil), options)
	case r.Method == http.MethodPut:
		action = clienttesting.NewUpdateAction(resource, namespace, decode(nil))
	case r.Method == http.MethodPatch:
		action = clienttesting.NewPatchAction(resource, namespace, name, types.PatchType(r.Header.Get("Content-Type")), body)
	case r.Method == http.MethodDelete:
		var options metav1.DeleteOptions
		decode(&options)
		action = clienttesting.NewDeleteActionWithOptions(resource, namespace, name, options)
	case name != "":
		action = clienttesting.NewGetAction(resource, namespace, name)
	default:
		return listOrWatch(r, resource, namespace)
	}
	return action, err
}

func listOrWatch(r *http.Request, resource schema.GroupVersionResource, namespace string) (clienttesting.Action, error) {
	var options metav1.ListOptions
	if err := metav1.Convert_url_Values_To_v1_ListOptions(new(r.URL.Query()), &options, nil); err != nil {
		return nil, err
	}
	if options.Watch {
		return clienttesting.NewWatchActionWithOptions(resource, namespace, options), nil
	}
	kind, err := kinds.KindFor(resource)
	return clienttesting.NewListActionWithOptions(resource, kind, namespace, options), err
}

// withKind fills in the kind and API version, which the fake clientset leaves out.
func withKind(object runtime.Object) runtime.Object {
	if known, _, err := scheme.Scheme.ObjectKinds(object); err == nil {
		object.GetObjectKind().SetGroupVersionKind(known[0])
	}
	return object
}
