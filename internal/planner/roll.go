package planner

import (
	"errors"
	"fmt"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/plan"
)

// selectForRoll returns the pools that poolwright roll works on, and makes outdated the
// instances that it is to replace: those whose nodes the request names, or all.
func selectForRoll(matches []*match, r Request) ([]*match, error) {
	names := r.Nodes
	matches = slices.DeleteFunc(slices.Clone(matches), func(m *match) bool { return !isPool(m.doc) })
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(matches, func(m *match) bool { return m.hasNode(name) })
	})
	// In a rerun, a node that has gone is one that the first run replaced. With an expected plan, its approval tells a rerun.
	resumes := func(m *match) bool {
		unfinished := m.matchesCloud() && m.desired.Live.Checkpoint != nil
		return len(missing) > 0 && unfinished && (r.Expect != "" || m.isRolling(names))
	}
	var errs []error
	if !slices.ContainsFunc(matches, resumes) && r.fromWave == 0 && !r.partial {
		for _, name := range missing {
			errs = append(errs, nodeNotFound(matches, name))
		}
	}
	var selected []*match
	for _, m := range matches {
		m.renews = m.renews || m.resumesRenewal(r)
		concerned := len(names) == 0 || slices.ContainsFunc(names, m.hasNode) || resumes(m)
		atRest := m.matchesCloud() && m.desired.Live.Checkpoint == nil // Such a pool may grow to make room.
		switch {
		case m.doc.(*v1.WorkerPool).Spec.Rollout.Wave < r.fromWave:
			if atRest {
				selected = append(selected, m)
			}
		case m.goingBack:
			errs = append(errs, About(m.doc, errors.New("its rollout is being taken back; apply finishes that")))
		case m.renews:
			selected = append(selected, m)
		case concerned && !m.matchesCloud():
			errs = append(errs, About(m.doc, errors.New("roll changes no setting, and the file differs from the cloud; apply it first")))
		case concerned || atRest:
			m.markForRoll(names)
			selected = append(selected, m)
		}
	}
	return selected, errors.Join(errs...)
}

func nodeNotFound(matches []*match, name string) error {
	if i := slices.IndexFunc(matches, func(m *match) bool { return m.cluster.Err != nil }); i >= 0 {
		return fmt.Errorf("--node %s: none of the pools has an instance with that ID, and nodes cannot be found by name, because %w",
			name, matches[i].cluster.Err)
	}
	return fmt.Errorf("--node %s: none of the pools has it; give a node's name or its instance ID, as kubectl get nodes shows them", name)
}

// pendingElsewhere reports work on a pool that roll --node is not about, such as labels to put right. That is left for apply.
func (op *Operation) pendingElsewhere() bool {
	return op.Replace.OnlyNamed && len(op.Replace.IDs) == 0 && !op.Resumes() && op.Action != plan.None
}

// isRolling reports whether the pool has an unfinished rollout that roll --node began for just these nodes,
// or with none, one that roll began by a successor.
func (m *match) isRolling(names []string) bool {
	if m.desired == nil || m.desired.Live == nil || m.desired.Live.Checkpoint == nil {
		return false
	}
	return m.desired.Live.Checkpoint.Approval == approvalOfNodes(goalOf(m.doc, m.desired), names)
}

// resumesRenewal reports a successor that is this command's to finish. Once the old pool is deleted, only its checkpoint shows that.
func (m *match) resumesRenewal(r Request) bool {
	switch {
	case m.goingBack || m.desired == nil || m.desired.Live == nil || m.desired.Live.Checkpoint == nil:
		return false
	case len(r.Nodes) == 0 && m.isRolling(nil):
		return true
	default:
		return r.Expect != "" && len(m.retire) == 0 && m.desired.StaleLaunch == "" && decide(m, r).hasApproval(r.Expect, nil, true)
	}
}

func (m *match) hasNode(name string) bool {
	instances := m.retiring()
	if m.desired != nil {
		instances = append(instances, m.desired.Instances...)
	}
	return slices.ContainsFunc(instances, func(i backend.Instance) bool { return m.cluster.isNamed(i, name) })
}

func (m *match) markForRoll(names []string) {
	instances := m.desired.Instances
	// A rerun must not start again on the nodes that the first run brought up.
	m.markAll = len(names) == 0 && len(backend.Active(instances)) > 0 && !m.desired.Live.Checkpoint.Marked()
	for i, instance := range instances {
		named := slices.ContainsFunc(names, func(name string) bool { return m.cluster.isNamed(instance, name) })
		if named {
			m.chosen = append(m.chosen, instance.ID)
		}
		instances[i].Outdated = m.markAll || named || (instance.Outdated && len(names) == 0)
	}
}

// matchesCloud reports whether the pool exists, and is as its document says.
func (m *match) matchesCloud() bool {
	want := m.desired
	return want != nil && want.Live != nil && len(m.retire) == 0 && want.Live.Count == want.Count && !want.Differs()
}
