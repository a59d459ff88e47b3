package planner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/parallel"
)

// This file keeps a failure in one cluster from hiding what can be said of the others.

// ClusterError says why a cluster's resources are left out.
type ClusterError struct {
	// Cluster is the name in spec.cluster, with the location if two clusters have that name. It is empty for dependencies.
	Cluster string
	Err     error
}

func (e *ClusterError) Error() string {
	if e.Cluster == "" {
		return fmt.Sprintf("the resources that belong to no cluster are left out: %v", e.Err)
	}
	return fmt.Sprintf("the cluster %s is left out: %v", e.Cluster, e.Err)
}

func (e *ClusterError) Unwrap() error { return e.Err }

// listFailure is why the resources of some documents cannot be listed.
type listFailure struct {
	err  error
	docs []v1.Object
}

// listError joins some of those. Its text has each cause once.
type listError []listFailure

func (e listError) Error() string { return e.distinct().Error() }

func (e listError) Unwrap() []error { return e.distinct().(interface{ Unwrap() []error }).Unwrap() }

func (e listError) distinct() error {
	var errs []error
	for _, failure := range e {
		errs = append(errs, failure.err)
	}
	return parallel.JoinDistinct(errs)
}

// clusterKey tells apart clusters that have one name. Pools of several backends may share a cluster.
type clusterKey struct {
	name, location, kubeContext string
	// account is set where no context tells which cluster is meant.
	account string
}

// clusterOf is the zero key for a dependency.
func clusterOf(doc v1.Object) clusterKey {
	pool, ok := doc.(*v1.WorkerPool)
	if !ok {
		return clusterKey{}
	}
	id := pool.Identity()
	key := clusterKey{name: id.Cluster, location: id.Location, kubeContext: pool.Spec.KubeContext}
	if key.kubeContext == "" && id.Credentials != (v1.Credentials{}) {
		key.account = id.Credentials.Label()
	}
	return key
}

// DespiteFailures calls read until that succeeds, each time without the clusters that it failed for. It returns
// why those were left out. If none would be left, or a failure is no one cluster's, it returns the error alone.
func (p *Planner) DespiteFailures(ctx context.Context, read func(*Planner) error) ([]*ClusterError, error) {
	var leftOut []*ClusterError
	var all []error
	for rest := p; ; {
		err := read(rest)
		if err == nil {
			return leftOut, nil
		}
		all = append(all, err)
		failed := map[clusterKey][]error{}
		if !rest.blame(err, failed) || ctx.Err() != nil {
			return nil, parallel.JoinDistinct(all)
		}
		next := *rest
		next.selected = nil
		for _, doc := range rest.selected {
			key := clusterOf(doc)
			errs, fails := failed[key]
			if !fails {
				next.selected = append(next.selected, doc)
			} else if errs != nil {
				leftOut, failed[key] = append(leftOut, &ClusterError{Cluster: p.nameOf(key), Err: errors.Join(errs...)}), nil
			}
		}
		if len(next.selected) == len(rest.selected) || !slices.ContainsFunc(next.selected, isPool) {
			return nil, parallel.JoinDistinct(all)
		}
		// A --node that is not found may be in a cluster that is left out.
		next.request.partial = true
		rest = &next
	}
}

// blame files each of the errors in err under its clusters. It reports false if one has none.
func (p *Planner) blame(err error, failed map[clusterKey][]error) bool {
	switch err := err.(type) { //nolint:errorlint // Each of the joined errors counts, and errors.As would stop at the first.
	case *ObjectError:
		p.blameClusters([]v1.Object{err.Object}, err, failed)
	case listError:
		for _, failure := range err {
			p.blameClusters(failure.docs, failure.err, failed)
		}
	case interface{ Unwrap() []error }:
		return !slices.ContainsFunc(err.Unwrap(), func(part error) bool { return !p.blame(part, failed) })
	default:
		return false
	}
	return true
}

func (p *Planner) blameClusters(docs []v1.Object, err error, failed map[clusterKey][]error) {
	keys := map[clusterKey]bool{}
	for _, doc := range docs {
		keys[clusterOf(doc)] = true
	}
	for _, doc := range p.selected {
		if needed, _ := dependencyOf(doc); needed != nil && keys[clusterKey{}] {
			keys[clusterOf(doc)] = true
		}
	}
	for key := range keys {
		failed[key] = append(failed[key], err)
	}
}

func (p *Planner) nameOf(key clusterKey) string {
	hasTwin := slices.ContainsFunc(p.selected, func(doc v1.Object) bool { return clusterOf(doc).name == key.name && clusterOf(doc) != key })
	switch {
	case hasTwin && key.kubeContext != "":
		return fmt.Sprintf("%s (%s, context %s)", key.name, key.location, key.kubeContext)
	case hasTwin && key.account != "":
		return fmt.Sprintf("%s@%s (%s)", key.name, key.account, key.location)
	case hasTwin:
		return fmt.Sprintf("%s (%s)", key.name, key.location)
	default:
		return key.name
	}
}
