package karpenter

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
)

// objectSet is Karpenter's objects at one time.
type objectSet struct {
	pools   map[string]*cluster.NodePool
	classes map[cluster.NodeClassRef]*cluster.NodeClass
}

func objectsOf(s *cluster.Snapshot) objectSet {
	set := objectSet{map[string]*cluster.NodePool{}, map[cluster.NodeClassRef]*cluster.NodeClass{}}
	for _, pool := range s.NodePools {
		set.pools[pool.Name] = pool
	}
	for _, class := range s.NodeClasses {
		set.classes[class.NodeClassRef] = class
	}
	return set
}

func classRef(pool *cluster.NodePool) cluster.NodeClassRef {
	return pool.Spec.Template.Spec.NodeClassRef
}

// classOf returns nil if the pool or its class is missing.
func (set objectSet) classOf(pool *cluster.NodePool) *cluster.NodeClass {
	if pool == nil {
		return nil
	}
	return set.classes[classRef(pool)]
}

// editor holds the objects before and after an edit. Those that it does not touch are the same pointers in both.
type editor struct {
	*liveCluster
	before, after  objectSet
	appliedPools   map[string]bool
	appliedClasses map[cluster.NodeClassRef]appliedClass
}

// appliedClass is a node class of the edit, with what had to be assumed of its selectors.
type appliedClass struct {
	NodeClass
	subnetsAssumed, imagesAssumed bool
}

func newEditor(s *cluster.Snapshot, edit Edit) (*editor, error) {
	e := &editor{
		liveCluster: newLiveCluster(s), before: objectsOf(s), after: objectsOf(s),
		appliedPools: map[string]bool{}, appliedClasses: map[cluster.NodeClassRef]appliedClass{},
	}
	var errs []error
	for _, class := range edit.Apply.NodeClasses {
		errs = append(errs, e.applyClass(class))
	}
	for _, pool := range edit.Apply.NodePools {
		errs = append(errs, e.applyPool(pool))
	}
	for _, name := range sortedSet(edit.Delete) {
		errs = append(errs, e.delete(name))
	}
	return e, errors.Join(errs...)
}

func givenTwice(object string) error {
	return fmt.Errorf("%s is given twice, with different specs; keep one", object)
}

func (e *editor) applyPool(pool *cluster.NodePool) error {
	object, live := nodePoolKind+"/"+pool.Name, e.before.pools[pool.Name]
	if e.appliedPools[pool.Name] && len(poolFields(e.after.pools[pool.Name], pool)) > 0 {
		return givenTwice(object)
	}
	applied := *pool
	applied.Ready, applied.RegistrationFails = true, false // Unless its class is not Ready, which whyIdle tells.
	e.after.pools[pool.Name], e.appliedPools[pool.Name] = &applied, true
	if live == nil {
		return nil
	}
	applied.Deleting = live.Deleting
	if len(poolFields(live, pool)) == 0 && sameSpecs(e.before.classOf(live), e.after.classOf(pool)) {
		applied.Ready, applied.RegistrationFails = live.Ready, live.RegistrationFails
	}
	const fix = "give the new pool another name, and delete this one"
	was, is := classRef(live), classRef(pool)
	switch {
	case was.Group != is.Group || was.Kind != is.Kind:
		return fmt.Errorf("%s: the API server refuses a change of nodeClassRef's group or kind; %s", object, fix)
	case (live.Spec.Replicas == nil) != (pool.Spec.Replicas == nil):
		return fmt.Errorf("%s: the API server refuses to add or remove spec.replicas; %s", object, fix)
	}
	return nil
}

// sameSpecs takes nil for a class that does not exist.
func sameSpecs(a, b *cluster.NodeClass) bool {
	return a == b || (a != nil && b != nil && len(classFields(a, b)) == 0)
}

// applyClass works out the status that Karpenter will give a class, as far as the cluster's other classes tell.
func (e *editor) applyClass(class NodeClass) error {
	ref := class.NodeClassRef
	if earlier, given := e.appliedClasses[ref]; given && !maps.Equal(earlier.Fields, class.Fields) {
		return givenTwice(ref.String())
	}
	class.NodeClass = new(*class.NodeClass)
	applied, live := appliedClass{NodeClass: class}, e.before.classes[ref]
	if live != nil {
		class.Deleting, class.NotReady = live.Deleting, live.NotReady && len(classFields(live, class.NodeClass)) == 0
	}
	class.Subnets, applied.subnetsAssumed = e.subnetsOf(class.NodeClass, live)
	class.Images, applied.imagesAssumed = e.imagesOf(class.NodeClass, live)
	e.appliedClasses[ref], e.after.classes[ref] = applied, class.NodeClass

	// Karpenter makes a pool Ready once its class is, and forgets its failed machines once its class changes.
	for name, pool := range e.before.pools {
		if classRef(pool) == ref {
			next := *pool
			next.Ready = pool.Ready || live == nil || live.NotReady
			next.RegistrationFails = pool.RegistrationFails && sameSpecs(live, class.NodeClass)
			e.after.pools[name] = &next
		}
	}
	return nil
}

// subnetsOf returns the subnets that a class will select. If that cannot be told, they are assumed to be the live class's.
func (e *editor) subnetsOf(class, live *cluster.NodeClass) (subnets []cluster.NodeClassSubnet, assumed bool) {
	unresolved := slices.Clone(class.SubnetTerms)
	for _, other := range e.snapshot.NodeClasses {
		isOwn := func(term string) bool { return slices.Contains(class.SubnetTerms, term) }
		within := len(lists.Filter(other.SubnetTerms, isOwn)) == len(other.SubnetTerms) &&
			(len(other.SubnetTerms) > 0 || len(class.SubnetTerms) == 0)
		if within && (other == live || len(other.Subnets) > 0) {
			unresolved = lists.Filter(unresolved, func(term string) bool { return !slices.Contains(other.SubnetTerms, term) })
		}
		for _, subnet := range other.Subnets {
			if within || isOwn(subnet.ID) {
				subnets = append(subnets, subnet)
				unresolved = lists.Filter(unresolved, func(term string) bool { return term != subnet.ID })
			}
		}
	}
	if len(unresolved) > 0 && live != nil {
		subnets = append(subnets, live.Subnets...)
	}
	return subnets, len(unresolved) > 0
}

// imagesOf returns the images that a class will select. None stands for an image for every machine type, as an alias gives.
func (e *editor) imagesOf(class, live *cluster.NodeClass) (images []cluster.NodeClassImage, assumed bool) {
	selectors := class.Fields[imageSelectors]
	for _, other := range e.snapshot.NodeClasses {
		if other.Fields[imageSelectors] == selectors && (other == live || len(other.Images) > 0) {
			return other.Images, false
		}
	}
	switch {
	case class.ImageAlias != "" || selectors == "":
		return nil, false
	case live != nil:
		return live.Images, true
	}
	return nil, true
}

func (e *editor) delete(given string) error {
	kind, name, hasKind := strings.Cut(given, "/")
	if !hasKind {
		kind, name = "", given
	}
	// As kubectl takes it: in any case, singular or plural, with or without a group.
	kind, _, _ = strings.Cut(strings.ToLower(kind), ".")
	isKind := func(want string) bool {
		want = strings.ToLower(want)
		return slices.Contains([]string{"", want, want + "s", want + "es"}, kind)
	}
	both := fmt.Errorf("%s is both applied and deleted; choose one", given)
	if e.before.pools[name] != nil && isKind(nodePoolKind) {
		if e.appliedPools[name] {
			return both
		}
		delete(e.after.pools, name)
		return nil
	}
	for _, class := range e.snapshot.NodeClasses {
		if class.Name != name || !isKind(class.Kind) {
			continue
		}
		if _, applied := e.appliedClasses[class.NodeClassRef]; applied {
			return both
		}
		deleting := *class
		deleting.Deleting = true
		e.after.classes[class.NodeClassRef] = &deleting
		return nil
	}
	if unread := e.unread(); unread != "" {
		return fmt.Errorf("%s cannot be checked: %s", given, unread)
	}
	pools := cmp.Or(strings.Join(slices.Sorted(maps.Keys(e.before.pools)), ", "), "none that these credentials can list")
	return fmt.Errorf("the cluster has no NodePool or node class %q to delete; its NodePools are: %s", given, pools)
}

// touches reports whether the edit has a pool or its node class.
func (e *editor) touches(name string) bool {
	before, after := e.before.pools[name], e.after.pools[name]
	return before != after || e.before.classOf(before) != e.after.classOf(after)
}
