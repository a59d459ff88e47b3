package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/history"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/parallel"
	"github.com/poolwright/poolwright/internal/planner"
)

// History returns what the clusters keep of the request's pools. It writes nothing, and asks no cloud.
// If only some clusters can be read, it returns their history as well as an error.
func (e *Engine) History(ctx context.Context, request Request) (*history.Report, error) {
	selected, err := request.Selected()
	if err != nil {
		return nil, err
	}
	reads := e.historyReads(selected)
	_ = parallel.Each(reads, func(r *historyRead) error {
		if r.err == nil {
			r.report, r.err = history.Read(ctx, r.client)
		}
		return nil
	})
	all := &history.Report{}
	var failures []*planner.ClusterError
	for _, r := range reads {
		if r.err != nil {
			failures = append(failures, &planner.ClusterError{Cluster: r.clusterNames(), Err: r.err})
			continue
		}
		r.report.Keep(r.pools)
		all.Add(r.report)
	}
	all.LeftOut, err = leftOut(failures)
	if err != nil && len(failures) == len(reads) {
		return nil, err
	}
	return all, err
}

// historyRead is that of one kubeconfig context.
type historyRead struct {
	pools  []v1.Identity
	client *kube.Client
	report *history.Report
	err    error
}

func (e *Engine) historyReads(docs []v1.Object) (reads []*historyRead) {
	byContext := map[string]*historyRead{}
	for _, doc := range docs {
		pool, isPool := doc.(*v1.WorkerPool)
		if !isPool {
			continue
		}
		r := byContext[pool.Spec.KubeContext]
		if r == nil {
			r = &historyRead{err: kube.ErrNoKubeconfig}
			if e.Connect != nil {
				r.client, r.err = e.Connect(pool.Spec.KubeContext)
			}
			// One pool may name the context that another gets by default.
			sameContext := func(other *historyRead) bool {
				return r.err == nil && other.err == nil && other.client.Name == r.client.Name
			}
			if at := slices.IndexFunc(reads, sameContext); at >= 0 {
				r = reads[at]
			} else {
				reads = append(reads, r)
			}
			byContext[pool.Spec.KubeContext] = r
		}
		r.pools = append(r.pools, pool.Identity())
	}
	return reads
}

func (r *historyRead) clusterNames() string {
	var names []string
	for _, pool := range r.pools {
		names = append(names, pool.Cluster)
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

func (e *Engine) newRecorder(command, planDigest string) *history.Recorder {
	return history.NewRecorder(history.Source{Command: cmp.Or(e.Command, command), Release: e.Version, Digest: planDigest})
}

func commandOf(request Request) string {
	switch {
	case request.Rollback:
		return "rollback"
	case request.Destroy:
		return "destroy"
	case request.Roll:
		return "roll"
	default:
		return "apply"
	}
}
