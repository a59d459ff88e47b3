package planner

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/plan"
)

// This file narrows a request by --cluster and --pool.

// Selected returns the objects that the request is about, in the order of the files.
func (r Request) Selected() ([]v1.Object, error) {
	selected, err := clusterFlag.narrow(r.Objects, r.Clusters, "the files")
	if err != nil {
		return nil, err
	}
	within := "the files"
	if len(r.Clusters) > 0 {
		within = "the chosen clusters"
	}
	if selected, err = poolFlag.narrow(selected, r.Only, within); err != nil {
		return nil, err
	}
	if len(r.Clusters) > 0 {
		selected = r.withDependencies(selected)
	}
	return selected, r.checkPrune(selected)
}

// selectionFlag is --cluster or --pool.
type selectionFlag struct {
	noun    string
	matches func(pattern string, id v1.Identity) bool
	// name is what selects an object, or "" if this flag cannot.
	name func(v1.Identity) string
}

var (
	clusterFlag = selectionFlag{noun: "cluster", matches: matchesCluster, name: func(id v1.Identity) string { return id.Cluster }}
	poolFlag    = selectionFlag{noun: "pool", matches: matchesPool, name: v1.Identity.String}
)

// ClusterNames returns what --cluster can name among the objects.
func ClusterNames(objects []v1.Object) []string { return clusterFlag.names(objects) }

// PoolNames returns what --pool can name among the objects.
func PoolNames(objects []v1.Object) []string { return poolFlag.names(objects) }

// SelectPools applies --pool to pools that are in no file. Within is a plural that says where they are from.
func SelectPools(pools []v1.Identity, patterns []string, within string) (selected []v1.Identity, err error) {
	var objects []v1.Object
	for _, id := range pools {
		pool := &v1.WorkerPool{}
		pool.Name, pool.Spec.Cluster = id.Name, id.Cluster
		objects = append(objects, pool)
	}
	objects, err = poolFlag.narrow(objects, patterns, within)
	for _, object := range objects {
		selected = append(selected, object.Identity())
	}
	return selected, err
}

func matchesCluster(pattern string, id v1.Identity) bool {
	return id.Cluster != "" && glob(pattern, id.Cluster)
}

func matchesPool(pattern string, id v1.Identity) bool {
	first, name, hasSlash := strings.Cut(pattern, "/")
	switch isPool := id.Kind == v1.KindWorkerPool; {
	case isPool && hasSlash:
		return glob(first, id.Cluster) && glob(name, id.Name)
	case isPool:
		return glob(pattern, id.Name)
	default:
		// A pattern that was meant for pools must not reach their hosts.
		return pattern == id.Name || first == id.Kind && glob(name, id.Name)
	}
}

// selects also takes an account after an @: the profile, the account's ID if the file gives it, or "default" for no credentials.
func (f selectionFlag) selects(pattern string, object v1.Object) bool {
	pattern, account, hasAccount := strings.Cut(pattern, "@")
	id := object.Identity()
	if matches := f.matches(pattern, id); !matches || !hasAccount {
		return matches
	}
	pool, ok := object.(*v1.WorkerPool)
	if !ok || pool.Spec.AWS() == nil {
		return false
	}
	names := []string{id.Credentials.Label(), id.Credentials.Profile, pool.Spec.AWS().AccountID}
	return slices.ContainsFunc(names, func(name string) bool { return name != "" && glob(account, name) })
}

func glob(pattern, name string) bool {
	// The shell's [!a] is path's [^a]. Left as it is, it would choose just what it is meant to spare.
	matched, _ := path.Match(strings.ReplaceAll(pattern, "[!", "[^"), name) // narrow has checked the pattern.
	return matched
}

// narrow returns the objects that match any pattern, or all if there is none. Each pattern must match something.
func (f selectionFlag) narrow(objects []v1.Object, patterns []string, within string) ([]v1.Object, error) {
	if len(patterns) == 0 {
		return objects, nil
	}
	for _, pattern := range patterns {
		_, malformed := path.Match(pattern, "")
		switch {
		case pattern == "":
			// An unset variable in a script must not turn one into all.
			return nil, fmt.Errorf("--%s is empty; name one, or leave the flag out to act on all; %s have %s", f.noun, within, f.list(objects))
		case malformed != nil:
			return nil, fmt.Errorf("--%s %s is a bad pattern; use *, ? and closed classes such as [a-c]; %s have %s",
				f.noun, pattern, within, f.list(objects))
		case !slices.ContainsFunc(objects, func(o v1.Object) bool { return f.selects(pattern, o) }):
			return nil, fmt.Errorf("--%s %s: %s have no such %s; they have %s", f.noun, pattern, within, f.noun, f.list(objects))
		}
	}
	return slices.DeleteFunc(slices.Clone(objects), func(o v1.Object) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool { return f.selects(pattern, o) })
	}), nil
}

func (f selectionFlag) names(objects []v1.Object) []string {
	accounts := map[string]map[string]bool{}
	for _, object := range objects {
		id := object.Identity()
		if accounts[f.name(id)] == nil {
			accounts[f.name(id)] = map[string]bool{}
		}
		if pool, ok := object.(*v1.WorkerPool); ok && pool.Spec.AWS() != nil {
			accounts[f.name(id)][id.Credentials.Label()] = true
		}
	}
	delete(accounts, "")
	var names []string
	for name, labels := range accounts {
		if len(labels) < 2 {
			names = append(names, name)
			continue
		}
		for label := range labels {
			names = append(names, name+"@"+label)
		}
	}
	slices.Sort(names)
	return names
}

func (f selectionFlag) list(objects []v1.Object) string {
	const most = 8
	names := f.names(objects)
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(names, ", ")
}

// withDependencies adds what the pools need. A request that takes things away leaves what the rest of the files need too.
func (r Request) withDependencies(pools []v1.Object) []v1.Object {
	chosen := map[v1.Identity]bool{}
	for _, pool := range pools {
		chosen[pool.Identity()] = true
	}
	neededInside, neededOutside := map[v1.Identity]bool{}, map[v1.Identity]bool{}
	for _, kind := range slices.Backward(v1.ResourceKinds()) {
		for _, object := range r.Objects {
			id := object.Identity()
			if id.Kind != kind {
				continue
			}
			if stays := neededOutside[id] && (r.Destroy || r.Rollback); neededInside[id] && !stays {
				chosen[id] = true
			}
			if dependency, _ := dependencyOf(object); dependency != nil && chosen[id] {
				neededInside[dependency.Identity()] = true
			} else if dependency != nil {
				neededOutside[dependency.Identity()] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(r.Objects), func(o v1.Object) bool { return !chosen[o.Identity()] })
}

// refuseSharedReplacement keeps --cluster from replacing a dependency that the rest of the files need too.
// The old one could not be deleted, and both would be billed.
func (p *Planner) refuseSharedReplacement(ops []*Operation) {
	for _, op := range ops {
		if len(p.request.Clusters) == 0 || isPool(op.Doc) || op.Action != plan.Replace || op.Deferred {
			continue
		}
		for _, other := range p.request.Objects {
			dependency, _ := dependencyOf(other)
			if dependency != nil && dependency.Identity() == op.Doc.Identity() && !slices.Contains(p.selected, other) {
				refusal := fmt.Errorf("it is to be replaced, and %s needs it too; select all the pools that use it", other.Identity())
				op.Refusal, op.Notes = errors.Join(op.Refusal, refusal), append(op.Notes, "this cannot be applied: "+refusal.Error())
				break
			}
		}
	}
}
