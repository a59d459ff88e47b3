// Package plan holds the plan that users review. It does no I/O.
package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/impact"
)

// FormatVersion is the version of a plan's JSON. Fields are added, never changed.
const FormatVersion = 1

// Plan lists every resource, with what will be done to it.
type Plan struct {
	FormatVersion int `json:"formatVersion"`
	// Digest covers the changes, the resolved IDs, and whether and how nodes go. It leaves out node and pod counts.
	// The result of a check has none.
	Digest string `json:"digest,omitempty"`
	// Resources are sorted by kind and name.
	Resources []Resource `json:"resources"`
	// Capacity and Cost are the totals of the resources that have them.
	Capacity *Capacity `json:"capacity,omitempty"`
	Cost     *Cost     `json:"cost,omitempty"`
	// LeftOut lists the clusters that could not be planned. Such a plan has no digest, and cannot be applied.
	LeftOut []LeftOut `json:"leftOut,omitempty"`
	// UnmatchedAllowances are those that accept nothing in this plan.
	UnmatchedAllowances []string `json:"unmatchedAllowances,omitempty"`
	// SnapshotAge says how old the snapshot is, if one stood in for the cluster. The JSON is the same as from the cluster itself.
	SnapshotAge string `json:"-"`

	// undrainedDigest is the digest that it would have with no cluster.
	undrainedDigest string
}

// LeftOut is a cluster that could not be read, and why.
type LeftOut struct {
	Cluster string `json:"cluster"`
	Error   string `json:"error"`
}

// KindDrain is the Kind of the one resource of check drain.
const KindDrain = "Drain"

// Resource is the plan for one resource.
type Resource struct {
	Kind     string     `json:"kind"`
	Cluster  string     `json:"cluster"`
	Name     string     `json:"name"`
	Backend  v1.Backend `json:"backend"`
	Location string     `json:"location"`
	// Account is the Google project or the Spot account.
	Account string `json:"account,omitempty"`
	// Profile and RoleARN are the AWS credentials that its file names.
	Profile string `json:"profile,omitempty"`
	RoleARN string `json:"roleARN,omitempty"`
	// CloudName is the name that it has, or will have, in the cloud.
	CloudName string   `json:"cloudName"`
	Action    Action   `json:"action"`
	Strategy  Strategy `json:"strategy"`
	// Summary says what another tool will do to the nodes. Only a check's resources have one, and they have no Strategy.
	Summary string `json:"summary,omitempty"`
	// Order is its place, from 1, in the order in which the resources are changed. It is 0 for one that stays as it is.
	Order int `json:"order,omitempty"`
	// Wave is that of its rollout, or the first that needs it.
	Wave int `json:"wave,omitempty"`
	// WindowOpens is set if its nodes are to go, and its maintenance window is closed now.
	WindowOpens time.Time        `json:"windowOpens,omitzero"`
	Changes     []backend.Change `json:"changes"`
	// Replaces holds the cloud names of the pools to be drained into this one.
	Replaces []string `json:"replaces,omitempty"`
	Nodes    Nodes    `json:"nodes"`
	Notes    []string `json:"notes,omitempty"`
	Impact   Impact   `json:"impact"`
	// Capacity is nil for a resource that has no nodes. Cost is also nil where a price is not known.
	Capacity *Capacity `json:"capacity,omitempty"`
	Cost     *Cost     `json:"cost,omitempty"`

	// Machines is what those two were worked out from.
	Machines *Machines `json:"-"`
	// Uncounted says that it changes nodes, but has no Machines because those could not be found. The totals then lack it.
	Uncounted bool `json:"-"`
	// Fingerprint stands, in the digest, for what a reviewer relies on and no change shows.
	Fingerprint string `json:"-"`
	// Undrained says that nodes go with no drain: under --no-drain, or because their cluster cannot be reached.
	Undrained bool `json:"-"`
	// Image is the one that the pool's new nodes get, where Poolwright chooses it.
	Image string `json:"-"`
}

// Identity returns that of the resource's document.
func (r Resource) Identity() v1.Identity {
	return v1.Identity{Kind: r.Kind, Cluster: r.Cluster, Name: r.Name, Place: v1.Place{
		Backend: r.Backend, Location: r.Location, Account: r.Account, Credentials: v1.Credentials{Profile: r.Profile, RoleARN: r.RoleARN},
	}}
}

// Action is what will be done to a resource.
type Action string

// The actions. Outdated nodes make it Roll even when no field differs.
const (
	None    Action = "none"
	Create  Action = "create"
	Update  Action = "update"
	Roll    Action = "roll"
	Replace Action = "replace"
	Delete  Action = "delete"
)

// Strategy is how an action is carried out.
type Strategy string

const (
	// Unchanged leaves everything as it is, for now.
	Unchanged Strategy = "none"
	// WriteOnly creates a resource or writes its settings. No running node goes.
	WriteOnly Strategy = "update"
	// InPlace replaces or removes nodes within their pool, with Poolwright's own drains.
	InPlace Strategy = "in-place"
	// Successor drains pools into another, and deletes them.
	Successor Strategy = "successor"
	// Native has the cloud replace the outdated nodes.
	Native Strategy = "native"
	// DrainAndDelete empties resources and deletes them.
	DrainAndDelete Strategy = "delete"
	// Rollback takes an unfinished rollout back.
	Rollback Strategy = "rollback"
)

// Nodes counts a pool's nodes.
type Nodes struct {
	// Current is how many run now, and Target how many will.
	Current int `json:"current"`
	Target  int `json:"target"`
	// Outdated is how many are to be replaced.
	Outdated int `json:"outdated"`
	// AtOnce is how many are drained at a time.
	AtOnce int `json:"atOnce,omitempty"`
	// Final is how many there were in the end. It is set once the plan has been applied.
	Final *int `json:"-"`
}

// Impact is what a resource's changes do to the workloads.
type Impact struct {
	// Checked is false if the workloads were not looked at.
	Checked bool `json:"checked"`
	// Reason says why not, where the change could harm them.
	Reason string `json:"reason,omitempty"`
	// Nodes is how many nodes go, and Pods how many pods move.
	Nodes    int              `json:"nodes"`
	Pods     int              `json:"pods"`
	Findings []impact.Finding `json:"findings"`
}

// New sorts the resources, and computes their digest.
func New(resources []Resource) (*Plan, error) {
	p := &Plan{FormatVersion: FormatVersion, Resources: append([]Resource{}, resources...)}
	kinds := v1.ResourceKinds()
	slices.SortStableFunc(p.Resources, func(a, b Resource) int {
		return cmp.Or(cmp.Compare(slices.Index(kinds, a.Kind), slices.Index(kinds, b.Kind)), cmp.Compare(a.key(), b.key()))
	})
	var facts, undrainedFacts []string
	for i := range p.Resources {
		r := &p.Resources[i]
		r.FillLists()
		fact, err := json.Marshal([]any{r.Identity(), r.CloudName, r.Action, r.Strategy, r.Replaces, withoutCounts(r.Changes), r.Fingerprint})
		if err != nil {
			return nil, fmt.Errorf("digesting the plan of %s: %w", r.Name, err)
		}
		facts = append(facts, fmt.Sprint(string(fact), r.Undrained))
		undrainedFacts = append(undrainedFacts, fmt.Sprint(string(fact), r.Impact.Nodes > 0))
	}
	p.Digest, p.undrainedDigest = digest(facts), digest(undrainedFacts)
	return p, nil
}

// FillLists sees to it that programs which read the JSON get lists, never null.
func (r *Resource) FillLists() {
	r.Changes = append([]backend.Change{}, r.Changes...)
	r.Impact.Findings = append([]impact.Finding{}, r.Impact.Findings...)
}

func (r Resource) key() string {
	return fmt.Sprint(r.Cluster, " ", r.Name, " ", r.Kind, " ", r.Backend, " ", r.Location, " ", r.Account, " ", r.Profile, " ", r.RoleARN)
}

// InOrder returns the resources as they are changed, after those that are not.
func (p *Plan) InOrder() []Resource {
	return slices.SortedStableFunc(slices.Values(p.Resources), func(a, b Resource) int { return cmp.Compare(a.Order, b.Order) })
}

func digest(facts []string) string {
	slices.Sort(facts)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", facts))
	return hex.EncodeToString(sum[:16])
}

// Matches reports whether this is the plan that was reviewed. One that was reviewed with no cluster may be applied
// with one, since that only adds the drains.
func (p *Plan) Matches(reviewed string) bool {
	return reviewed == p.Digest || reviewed == p.undrainedDigest
}

// withoutCounts leaves the live count out of the digest, so that an autoscaler does not
// invalidate a reviewed plan. It leaves out notes too, since they may count nodes.
func withoutCounts(changes []backend.Change) []any {
	var kept []any
	for _, change := range changes {
		if change.Path == "size.desired" || change.Path == CountPath {
			change.From = nil
		}
		kept = append(kept, change.Path, change.From, change.To, change.Effect, change.Bypass != "", change.Fingerprint)
	}
	return kept
}

// CountPath is the path of a change that moves the live count into its bounds.
const CountPath = "size.count"

// Pending reports whether anything is to be done.
func (p *Plan) Pending() bool {
	return slices.ContainsFunc(p.Resources, func(r Resource) bool { return r.Action != None })
}

// RolloutPath is the path of a change that goes on with an unfinished rollout.
const RolloutPath = "rollout"

// Resumes reports whether an unfinished rollout is to go on.
func (p *Plan) Resumes() bool {
	return slices.ContainsFunc(p.Resources, func(r Resource) bool {
		return slices.ContainsFunc(r.Changes, func(c backend.Change) bool { return c.Path == RolloutPath })
	})
}

// RemovesNodes reports whether any running node is to be removed, by a drain or by the cloud.
func (p *Plan) RemovesNodes() bool {
	return slices.ContainsFunc(p.Resources, func(r Resource) bool {
		bypasses := slices.ContainsFunc(r.Changes, func(c backend.Change) bool { return c.Bypass != "" })
		return r.Impact.Nodes > 0 || r.Strategy == Rollback || bypasses
	})
}

// GoesBack reports whether an unfinished rollout is to be taken back. Nothing else is done then.
func (p *Plan) GoesBack() bool {
	return slices.ContainsFunc(p.Resources, func(r Resource) bool { return r.Strategy == Rollback })
}

// Blockers counts the blockers that are not allowed.
func (p *Plan) Blockers() int {
	count := 0
	for _, r := range p.Resources {
		for _, finding := range r.Impact.Findings {
			if finding.Blocks() {
				count++
			}
		}
	}
	return count
}

// Unchecked counts the resources whose change could harm workloads that were not looked at, unless that is allowed.
func (p *Plan) Unchecked() int {
	accepts := func(f impact.Finding) bool { return f.Code == v1.NotChecked && f.Allowed }
	return len(slices.DeleteFunc(slices.Clone(p.Resources), func(r Resource) bool {
		return r.Impact.Reason == "" || slices.ContainsFunc(r.Impact.Findings, accepts)
	}))
}

// Allowances returns what would accept the blockers, each once. It is empty if one of them cannot be accepted.
func (p *Plan) Allowances() v1.Allowances {
	var allowances v1.Allowances
	listed := map[string]bool{}
	for _, r := range p.Resources {
		for _, finding := range r.Impact.Findings {
			allowance := string(finding.Code) + ":" + finding.Object
			switch {
			case !finding.Blocks() || listed[allowance]:
			case finding.Unallowable:
				return nil
			default:
				allowances, listed[allowance] = append(allowances, allowance), true
			}
		}
	}
	return allowances
}

// SetFinalSizes records how many nodes the pools have once the plan has been applied.
func (p *Plan) SetFinalSizes(sizes map[v1.Identity]int) {
	for i, r := range p.Resources {
		if size, known := sizes[r.Identity()]; known {
			p.Resources[i].Nodes.Final = &size
		}
	}
}
