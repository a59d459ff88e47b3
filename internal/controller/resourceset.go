package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/claim"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/planner"
)

// resourceSet is the resources that are planned and applied together: a pool alone,
// or sole-tenant resources with all that depends on them. A resource that is invalid
// or being deleted is in a set of its own.
type resourceSet struct {
	resources []*resource
	intent    intent
	request   engine.Request
	// inputs is a digest of all that the resources ask for. Unlike the plan's
	// digest, it stays the same while the work goes on.
	inputs string
	// release1Inputs is that digest as the first release made it, which a status may still hold.
	release1Inputs string
	// roles are those that the resources assume, which inputs leaves out.
	roles string
	// blockedBy, if not nil, keeps the set from being applied whatever its plan.
	blockedBy *state
	// queuedBehind, if not nil, is a pool that must finish going back before this set may remove a node.
	queuedBehind *resource
	// inLaterWave says that some pool is in an earlier wave, and earlierWave, if not nil, that the set has to wait for one.
	inLaterWave bool
	earlierWave *state

	plan *plan.Plan
	// readyNodes counts those of each pool, when it was planned.
	readyNodes map[v1.Identity]int
	// err says why there is no plan.
	err error
}

// intent is what the controller is to do with a set.
type intent int

const (
	// intentApply makes the cloud match the specs.
	intentApply intent = iota
	// intentReportInvalid only writes the fault to status.
	intentReportInvalid
	// intentDestroy deletes what a deleted resource managed.
	intentDestroy
	// intentRelease removes Poolwright's marks from it, and leaves it running.
	intentRelease
	// intentRemoveFinalizer lets a deleted resource go, and changes nothing in the cloud.
	intentRemoveFinalizer
	// intentGoBack finishes taking a failed rollout back. The set's own intent waits for that.
	intentGoBack
)

func (set *resourceSet) hasAnnotation(annotation string) bool {
	return slices.ContainsFunc(set.resources, func(r *resource) bool { return r.hasOrInherits(annotation) })
}

// groupResources divides the resources into sets.
func groupResources(resources []*resource, known secrets) []*resourceSet {
	var sets []*resourceSet
	var objects []v1.Object
	setOf := map[v1.Identity]*resourceSet{}
	for _, r := range resources {
		set := &resourceSet{resources: []*resource{r}}
		switch {
		case r.deleting():
			set.planDeletion(resources)
		case r.otherOwner != nil:
			set.intent, set.blockedBy = intentReportInvalid, new(ownedElsewhere(r.otherOwner))
		case r.fault != nil:
			set.intent, set.blockedBy = intentReportInvalid, new(blocked(reasonInvalid, advice.Explain(r.fault)))
		default:
			setOf[r.object().Identity()] = set
			r.predecessor = predecessorOf(r, resources)
		}
		set.err = cmp.Or(set.err, r.claimsErr)
		sets = append(sets, set)
		if r.object() != nil {
			objects = append(objects, r.object())
		}
	}
	// Each resource joins the set of its dependency, if it has one. Kinds go in the order
	// of creation, so that the dependency has already joined its own.
	for _, kind := range v1.ResourceKinds() {
		for _, set := range sets {
			if set.intent != intentApply || len(set.resources) == 0 || set.resources[0].GetKind() != kind {
				continue
			}
			object := set.resources[0].object()
			if dependency := setOf[dependencyOf(object)]; dependency != nil {
				dependency.resources = append(dependency.resources, set.resources...)
				set.resources, setOf[object.Identity()] = nil, dependency
			}
		}
	}
	sets = slices.DeleteFunc(sets, func(set *resourceSet) bool { return len(set.resources) == 0 })
	for _, set := range sets {
		// With every object of the namespace, the planner retires no pool that another resource manages.
		set.request.Objects = objects
		if set.resources[0].object() != nil {
			set.buildRequest(known)
		}
	}
	return sets
}

func predecessorOf(r *resource, all []*resource) *resource {
	for _, old := range all {
		if old.deleting() && old.managed != nil && replaces(r.object(), old.managed) {
			return old
		}
	}
	return nil
}

// dependencyOf returns the identity of an object's dependency, or zero.
func dependencyOf(object v1.Object) v1.Identity {
	if dependent, ok := object.(v1.Dependent); ok {
		if dependency, _ := dependent.Needs(); dependency != nil {
			return dependency.Identity()
		}
	}
	return v1.Identity{}
}

// planDeletion decides what the deletion of the set's one resource means for the cloud.
func (set *resourceSet) planDeletion(all []*resource) {
	r := set.resources[0]
	if r.managed == nil || r.otherOwner != nil {
		set.intent = intentRemoveFinalizer
		return
	}
	set.intent = intentDestroy
	claimed := func(format string, args ...any) {
		set.blockedBy = new(blocked(reasonClaimed, fmt.Sprintf(format, args...)))
	}
	id, hasSuccessor := r.managed.Identity(), false
	for _, other := range all {
		object := other.object()
		// The raw spec counts too, so that a fault in a successor's spec does not let this pool be deleted.
		replaced, _, _ := unstructured.NestedString(other.Object, "spec", "replaces", "name")
		switch {
		case other == r:
		case object != nil && dependencyOf(object) == id:
			claimed("%s still depends on it; delete or move that first", other)
		case other.deleting():
		case id.Kind == v1.KindWorkerPool && replaced == id.Name, other.doc != nil && replaces(other.doc.Object, r.managed):
			claimed("%s replaces this pool, and is left to drain and delete it", other)
			hasSuccessor = true
		case other.doc != nil && inCloud(other.doc.Object) == inCloud(r.managed):
			claimed("%s claims the name %s; set the annotation %s here to hand it over, or give that resource another cloudName",
				other, r.managed.Claim().CloudName, v1.KeepOnDeleteAnnotation)
		}
	}
	switch {
	case !r.hasAnnotation(v1.KeepOnDeleteAnnotation) && r.deletedWith == "":
		set.err = r.parentErr
	case hasSuccessor:
		set.intent, set.blockedBy = intentRemoveFinalizer, nil // The successor finds the pool by its marks, so they stay.
	default:
		set.intent, set.blockedBy = intentRelease, nil
	}
}

func inCloud(object v1.Object) v1.Identity {
	return object.Identity().WithoutCredentials().InCloud(object.Claim().CloudName)
}

// buildRequest narrows the request to the set, and digests its inputs.
func (set *resourceSet) buildRequest(known secrets) {
	set.request.Destroy, set.request.Claims = set.resources[0].deleting(), true
	for _, r := range set.resources {
		id := r.object().Identity()
		set.request.Only = append(set.request.Only, id.String())
		set.roles += id.Credentials.RoleARN
		if !r.deleting() && r.hasAnnotation(v1.AdoptAnnotation) {
			set.request.AdoptOnly = append(set.request.AdoptOnly, id)
		}
	}
	set.inputs = set.digestInputs(known, (*resource).object)
	set.release1Inputs = set.digestInputs(known, (*resource).release1Object)
	set.request.ApprovedImages = map[v1.Identity]string{}
	for _, r := range set.resources {
		if r.status.ApprovedInputs == set.inputs {
			set.request.ApprovedImages[r.object().Identity()] = r.status.ApprovedImage
		}
	}
}

func (set *resourceSet) digestInputs(known secrets, objectOf func(*resource) v1.Object) string {
	hash := sha256.New()
	facts := json.NewEncoder(hash)
	for _, r := range set.resources {
		// These cannot fail: the values came from JSON, and a hash takes any write.
		_ = facts.Encode([]any{r.GetUID(), set.request.Destroy, withoutCredentials(objectOf(r))})
		for _, ref := range r.secretRefs() {
			if secret := known[ref.Name]; secret != nil {
				_ = facts.Encode(secret.Data[ref.Key])
			}
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// withoutCredentials lets an approval and a failure outlast a change of role.
func withoutCredentials(object v1.Object) v1.Object {
	pool, ok := object.(*v1.WorkerPool)
	if !ok || pool.Spec.AWS() == nil {
		return object
	}
	pool = pool.DeepCopy()
	pool.Spec.AWS().SetCredentials(v1.Credentials{})
	return pool
}

// attempt is what a job works from. When it changes, a running job stops, and a failed one is tried again at once.
func (set *resourceSet) attempt() string { return set.inputs + set.roles }

// release1Object returns the object with the first release's defaults.
func (r *resource) release1Object() v1.Object {
	pool, ok := r.object().(*v1.WorkerPool)
	if !ok {
		return r.object()
	}
	pool = pool.DeepCopy()
	rollout := &pool.Spec.Rollout
	rollout.Soak, rollout.OnFailure, rollout.Strategy = nil, "", cmp.Or(rollout.Strategy, v1.StrategyNative)
	return pool
}

// planSets plans all the sets with one listing of each cloud.
func planSets(ctx context.Context, e *engine.Engine, sets []*resourceSet) {
	var requests []engine.Request
	var planned []*resourceSet
	for _, set := range sets {
		if set.err == nil && (set.intent == intentApply || set.intent == intentDestroy) {
			requests, planned = append(requests, set.request), append(planned, set)
		}
	}
	for i, outcome := range e.PlanEach(ctx, requests) {
		set := planned[i]
		set.plan, set.readyNodes, set.err = outcome.Plan, outcome.ReadyNodes, outcome.Err
		for _, r := range set.resources {
			var err error
			if r.orphans, err = r.wouldOrphan(ctx, e); err != nil {
				set.plan, set.err = nil, cmp.Or(set.err, err)
			} else if r.orphans {
				set.checkIdentityChange(ctx, e, r)
			}
		}
	}
	for _, set := range sets {
		set.planRollback(ctx, e)
	}
}

// checkIdentityChange blocks a resource whose spec now names another pool, as long as the first pool exists.
func (set *resourceSet) checkIdentityChange(ctx context.Context, e *engine.Engine, r *resource) {
	first := r.managed
	if replaces(first, r.doc.Object) {
		// The edit undoes a replacement. The replaced pool is the one that the spec now names, so it does not count.
		alone := first.(*v1.WorkerPool).DeepCopy()
		alone.Spec.Replaces, first = nil, alone
	}
	p, err := e.Plan(ctx, engine.Request{Objects: []v1.Object{first}, Destroy: true})
	if errors.Is(err, planner.ErrNotOurs) || (err == nil && !p.Pending()) {
		return
	}
	old, place := r.managed.Identity(), r.managed.Identity().Location
	if old.Credentials != r.doc.Object.Identity().Credentials {
		place += ", in the account of " + old.Credentials.String()
	}
	set.blockedBy = new(blocked(reasonIdentityChanged, fmt.Sprintf(
		"%s manages %s (%s, %s), and its spec now means another, which would leave that one running unmanaged; "+
			"undo the edit, name it in spec.replaces, or remove the annotation %s to leave it behind",
		r, old, old.Backend, place, claim.Annotation)))
}

// planOf returns a resource's part of the plan, or nil.
func (set *resourceSet) planOf(r *resource) *plan.Resource {
	if set.plan == nil {
		return nil
	}
	i := slices.IndexFunc(set.plan.Resources, func(p plan.Resource) bool { return p.Kind == r.GetKind() && p.Name == r.GetName() })
	if i < 0 {
		return nil // A plan to go back has only the pool that does.
	}
	return &set.plan.Resources[i]
}

// unapproved returns a resource that requires an approval of the plan and has none, or nil.
func (set *resourceSet) unapproved(p *plan.Plan) *resource {
	for _, r := range set.resources {
		approved := r.GetAnnotations()[v1.ApproveAnnotation] == p.Digest || r.status.ApprovedInputs == set.inputs
		if r.needsApproval(p) && !approved {
			return r
		}
	}
	return nil
}
