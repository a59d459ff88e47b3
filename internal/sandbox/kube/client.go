package kubesim

import (
	"errors"
	"slices"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apimachinery/pkg/watch"
	fakediscovery "k8s.io/client-go/discovery/fake"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

// Call is one request to the API server.
type Call struct {
	Verb        string // get, list, watch, create, update, patch or delete
	Resource    string // such as "pods"
	Subresource string // such as "eviction"
	Namespace   string
	Name        string
	Writes      bool  // false for a dry run
	Err         error // how it ended; nil while a hook sees it
}

type traffic struct {
	calls sim.Log[Call]

	mu   sync.Mutex
	hook func(Call) error
}

// SetHook makes hook run before each call, outside every lock, so it may block or
// use the cluster. A non-nil result fails the call. Nil removes the hook.
func (c *Cluster) SetHook(hook func(Call) error) {
	c.traffic.mu.Lock()
	defer c.traffic.mu.Unlock()
	c.traffic.hook = hook
}

// Calls returns the finished calls, oldest first, failed ones included.
func (c *Cluster) Calls() []Call { return c.traffic.calls.All() }

// ResetCalls empties the log.
func (c *Cluster) ResetCalls() { c.traffic.calls.Reset() }

func (t *traffic) do(call Call, work func() error) error {
	t.mu.Lock()
	hook := t.hook
	t.mu.Unlock()
	if hook != nil {
		call.Err = hook(call)
	}
	if call.Err == nil {
		call.Err = work()
	}

	t.calls.Add(call, sim.MaxCalls)
	return call.Err
}

// newClient uses the fake clientset only for its typed clients. The cluster's store serves every call.
func (c *Cluster) newClient() kubernetes.Interface {
	client := fake.NewSimpleClientset()
	client.Discovery().(*fakediscovery.FakeDiscovery).FakedServerVersion = &version.Info{Major: "1", Minor: "34", GitVersion: Version}

	// The fake holds its own lock around a reactor. If that stayed locked, a hook that
	// blocks would stall every call, and one that uses the client would deadlock.
	unlocked := func(call Call, work func() error) error {
		client.Unlock()
		defer client.Lock()
		client.ClearActions()
		return c.traffic.do(call, work)
	}
	client.PrependReactor("*", "*", func(action clienttesting.Action) (handled bool, reply runtime.Object, err error) {
		call := describe(action)
		err = unlocked(call, func() (err error) {
			reply, err = c.serve(action, call)
			return err
		})
		if err != nil || reply == nil {
			return true, nil, err
		}
		return true, reply.DeepCopyObject(), nil
	})
	client.PrependWatchReactor("*", func(action clienttesting.Action) (handled bool, w watch.Interface, err error) {
		err = unlocked(describe(action), func() (err error) {
			w, err = c.watch(action.(clienttesting.WatchActionImpl))
			return err
		})
		return true, w, err
	})
	return client
}

// OnlyRecords reports a call for Poolwright's history or for a node's events. Those are made in the
// background, so a test that kills a run before one has no fixed point of the work, and may come after its end.
func (c Call) OnlyRecords() bool {
	return c.Name == "poolwright-history" || c.Resource == userReviews || (c.Resource == "events" && c.Writes)
}

func describe(action clienttesting.Action) Call {
	call := Call{
		Verb:        action.GetVerb(),
		Resource:    action.GetResource().Resource,
		Subresource: action.GetSubresource(),
		Namespace:   action.GetNamespace(),
	}
	switch a := action.(type) {
	case clienttesting.GetActionImpl:
		call.Name = a.Name
	case clienttesting.CreateActionImpl:
		call.Name = a.Object.(object).GetName()
		call.Writes = len(a.CreateOptions.DryRun) == 0 && len(evictionOptions(a.Object).DryRun) == 0 &&
			call.Resource != accessReviews && call.Resource != userReviews
	case clienttesting.UpdateActionImpl:
		call.Name, call.Writes = a.Object.(object).GetName(), len(a.UpdateOptions.DryRun) == 0
	case clienttesting.PatchActionImpl:
		call.Name, call.Writes = a.Name, len(a.PatchOptions.DryRun) == 0
	case clienttesting.DeleteActionImpl:
		call.Name, call.Writes = a.Name, len(a.DeleteOptions.DryRun) == 0
	case clienttesting.DeleteCollectionActionImpl:
		call.Writes = true
	}
	return call
}

// serve answers any call but a watch. The reply may be a stored object.
func (c *Cluster) serve(action clienttesting.Action, call Call) (reply runtime.Object, err error) {
	r := request{call, action.GetResource().GroupResource()}
	if r.Resource == "version" {
		return nil, nil
	}
	if r.Resource == accessReviews {
		return c.review(action.(clienttesting.CreateActionImpl).Object.(*authorizationv1.SelfSubjectAccessReview)), nil
	}
	if !c.allows(Permission{r.Verb, r.Resource}) {
		return nil, apierrors.NewForbidden(r.groupResource, r.Name, errors.New("no role allows it"))
	}
	if r.Resource == userReviews {
		status := authenticationv1.SelfSubjectReviewStatus{UserInfo: authenticationv1.UserInfo{Username: User}}
		return &authenticationv1.SelfSubjectReview{Status: status}, nil
	}
	if !slices.Contains([]string{"", "status", "eviction"}, r.Subresource) {
		return nil, r.unsupported()
	}
	if r.Verb == "get" || r.Verb == "list" {
		c.mu.Lock()
		defer c.mu.Unlock()
		if list, ok := action.(clienttesting.ListActionImpl); ok {
			return c.list(list)
		}
		return c.get(r)
	}
	c.change(func() {
		switch a := action.(type) {
		case clienttesting.CreateActionImpl:
			if r.Subresource == "eviction" {
				err = c.evict(r, evictionOptions(a.Object))
			} else {
				reply, err = c.create(r, a.Object.(object))
			}
		case clienttesting.UpdateActionImpl:
			reply, err = c.update(r, a.Object.(object))
		case clienttesting.PatchActionImpl:
			reply, err = c.patch(r, a.PatchType, a.Patch)
		case clienttesting.DeleteActionImpl:
			err = c.delete(r, a.DeleteOptions)
		default:
			err = r.unsupported()
		}
	})
	return reply, err
}

func (r request) unsupported() error {
	return apierrors.NewMethodNotSupported(r.groupResource, r.Verb+" "+r.Subresource)
}
