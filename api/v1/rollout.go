package v1

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Rollout says how nodes are replaced.
type Rollout struct {
	// MaxSurge is how many extra nodes may run, as a count or a percentage, rounded
	// up. EKS's own roll chooses for itself. Default: 1 on gke, else `25%`.
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`
	// MaxUnavailable is how far the Ready nodes may fall short, as a count or a
	// percentage, rounded down. On eks it is EKS's own update setting, 1 to 100, and
	// binds Poolwright's roll only when `maxSurge` is 0. Default: 0, or 1 on eks or
	// when `maxSurge` is 0.
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// DrainTimeout bounds one node's drain by Poolwright. GKE's own rolls follow
	// `gke.nodeDrainConfig` instead. Default: `15m`.
	DrainTimeout *metav1.Duration `json:"drainTimeout,omitempty" diff:"-"`
	// ReadyTimeout bounds the wait for a new node to be usable, and for a moved pod
	// to be Ready. Default: `10m`.
	ReadyTimeout *metav1.Duration `json:"readyTimeout,omitempty" diff:"-"`
	// Soak is how long workloads must stay healthy on the first new node before the
	// roll goes on. `0` skips it. Default: `2m`.
	Soak *metav1.Duration `json:"soak,omitempty" diff:"-"`
	// OnFailure is `rollback` to go back to the old kind of node when the new kind
	// fails the workloads, or `stop` to leave things as they are. Default: `rollback`.
	OnFailure FailurePolicy `json:"onFailure,omitempty" diff:"-"`
	// Strategy is `native` for the cloud's own roll, which may overrule disruption
	// budgets, or `successor` to drain into a new pool. On asg, `native` is Poolwright's
	// roll. Default: Poolwright rolls, in place on asg and ocean, and into a successor on
	// eks and gke.
	Strategy Strategy `json:"strategy,omitempty" diff:"-"`
	// Wave orders the pools of a run. They are changed in rising waves, and a failure stops
	// all later ones. Within a wave, clusters go side by side and a cluster's pools in turn. Default: 0.
	Wave int32 `json:"wave,omitempty" diff:"-"`
	// Window is the pool's maintenance window. No drain starts outside it, except to go back. Default: any time.
	Window *Window `json:"window,omitempty" diff:"-"`
	// Allow accepts blockers and silences warnings, each as `CODE` or `CODE:OBJECT`, like `--allow`.
	Allow Allowances `json:"allow,omitempty" diff:"-"`
}

// Strategy is a way to replace a pool's nodes.
type Strategy string

// The rollout strategies.
const (
	StrategyNative    Strategy = "native"
	StrategySuccessor Strategy = "successor"
)

// FailurePolicy says what a roll does when the new nodes fail the workloads.
type FailurePolicy string

// The failure policies.
const (
	OnFailureRollback FailurePolicy = "rollback"
	OnFailureStop     FailurePolicy = "stop"
)

// Limits returns the surge and unavailability as node counts, for a pool of
// the given size. Their sum is at least 1. The rollout must have its defaults.
func (r Rollout) Limits(nodes int) (surge, unavailable int) {
	// Validation has refused every value that would fail to scale.
	surge, _ = intstr.GetScaledValueFromIntOrPercent(r.MaxSurge, nodes, true)
	unavailable, _ = intstr.GetScaledValueFromIntOrPercent(r.MaxUnavailable, nodes, false)
	if surge+unavailable == 0 {
		unavailable = 1
	}
	return surge, unavailable
}

// OwnRollout returns the settings as Poolwright's own roll reads them. The spec must have its defaults.
func (s *PoolSpec) OwnRollout() Rollout {
	own := s.Rollout
	if s.Traits().RequiresUnavailable && !isZero(own.MaxSurge) {
		own.MaxUnavailable = new(intstr.FromInt32(0))
	}
	return own
}

func (r *Rollout) setDefaults() {
	r.MaxSurge = cmp.Or(r.MaxSurge, new(intstr.FromString("25%")))
	unavailable := int32(0)
	if isZero(r.MaxSurge) {
		unavailable = 1
	}
	r.MaxUnavailable = cmp.Or(r.MaxUnavailable, new(intstr.FromInt32(unavailable)))
	r.DrainTimeout = cmp.Or(r.DrainTimeout, &metav1.Duration{Duration: 15 * time.Minute})
	r.ReadyTimeout = cmp.Or(r.ReadyTimeout, &metav1.Duration{Duration: 10 * time.Minute})
	r.Soak = cmp.Or(r.Soak, &metav1.Duration{Duration: 2 * time.Minute})
	r.OnFailure = cmp.Or(r.OnFailure, OnFailureRollback)
	if r.Window != nil {
		r.Window.TimeZone = cmp.Or(r.Window.TimeZone, "UTC")
	}
}
