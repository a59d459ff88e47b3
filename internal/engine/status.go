package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
)

// PoolStatus is one pool as it is now.
type PoolStatus struct {
	Cluster  string     `json:"cluster"`
	Name     string     `json:"name"`
	Backend  v1.Backend `json:"backend"`
	Location string     `json:"location"`
	// Exists is false if the pool is not in the cloud; the rest is then empty.
	Exists    bool   `json:"exists"`
	CloudName string `json:"cloudName,omitempty"`
	Image     string `json:"image,omitempty"`
	Min       int    `json:"min"`
	Max       int    `json:"max"`
	Desired   int    `json:"desired"`
	// Running counts machines in service. Ready counts nodes, and is nil if
	// the cluster could not be asked.
	Running  int      `json:"running"`
	Ready    *int     `json:"ready"`
	Outdated int      `json:"outdated"`
	Taints   []string `json:"taints"`
	// Action is what apply would do.
	Action plan.Action `json:"action"`
	// Rollout describes an unfinished rollout.
	Rollout string `json:"rollout,omitempty"`
}

// Status returns each pool as it is now. It writes nothing.
func (e *Engine) Status(ctx context.Context, request Request) ([]PoolStatus, error) {
	s, err := e.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	steps, err := s.steps(ctx)
	if err != nil {
		return nil, err
	}
	steps = ofKind(steps, v1.KindWorkerPool)
	statuses := make([]PoolStatus, len(steps))
	for i, step := range steps {
		statuses[i] = step.status()
	}
	return statuses, nil
}

func (s *step) status() PoolStatus {
	id := s.doc.Identity()
	status := PoolStatus{Cluster: id.Cluster, Name: id.Name, Backend: id.Backend, Location: id.Location, Action: s.action(), Taints: []string{}}
	live := s.live
	if live == nil && len(s.retire) > 0 {
		live = &s.retire[0]
	}
	if live == nil {
		return status
	}
	spec := &live.Pool().Spec
	status.Exists, status.CloudName = true, live.CloudName
	status.Min, status.Max, status.Desired = int(spec.Size.Min), int(*spec.Size.Max), live.Count
	status.Running = len(backend.Filter(append(s.members(), s.retiring()...), func(m backend.Member) bool { return m.Phase == backend.Running }))
	status.Outdated = len(s.outdated()) + len(s.retiring())
	if aws := spec.AWS(); aws != nil && aws.Image != nil {
		status.Image = aws.Image.ID
	}
	for _, taint := range spec.Taints {
		status.Taints = append(status.Taints, taint.String())
	}
	if s.unreachable() == nil {
		status.Ready = new(s.ready(slices.Concat(s.members(), s.retiring())))
	}
	status.Rollout = s.describeRollout()
	return status
}

func (s *step) describeRollout() string {
	var texts []string
	for _, pool := range s.pools() {
		if hold := pool.Hold; hold != nil {
			text := fmt.Sprintf("%s since %s", hold.Purpose, hold.Since.UTC().Format(time.RFC3339))
			if len(s.pools()) > 1 {
				text = pool.CloudName + " " + text
			}
			texts = append(texts, text)
		}
	}
	if len(texts) == 0 {
		return ""
	}
	texts = append(texts, nodeCount(s.losing(Request{}))+" to go")
	for _, member := range slices.Concat(s.members(), s.retiring()) {
		if node := s.site.byMachine[member.ID]; node != nil && kube.Draining(node) {
			texts = append(texts, "draining "+node.Name)
		}
	}
	return strings.Join(texts, ", ")
}
