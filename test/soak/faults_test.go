package soak

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/poolwright/poolwright/internal/sandbox"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
)

type fault string

const (
	throttled     fault = "throttled"
	failed        fault = "failed with 5xx"
	outage        fault = "an action is down"
	delayed       fault = "delayed"
	dropped       fault = "reply to a write dropped"
	droppedRead   fault = "reply to a read dropped"
	clusterFailed fault = "cluster call failed"
	instanceEnded fault = "instance ended"
	interrupted   fault = "interrupted"
	killed        fault = "killed"
)

var faults = []fault{throttled, failed, outage, delayed, dropped, droppedRead, clusterFailed, instanceEnded, interrupted, killed}

func (f fault) row() string { return "fault: " + string(f) }

// The probability of each fault, for one call.
var (
	writeOdds = []odds{{throttled, 0.02}, {failed, 0.04}, {outage, 0.02}, {delayed, 0.04}, {dropped, 0.08}}
	readOdds  = []odds{{throttled, 0.003}, {failed, 0.006}, {outage, 0.001}, {delayed, 0.01}, {droppedRead, 0.006}}
)

const clusterOdds = 0.01

type odds struct {
	fault       fault
	probability float64
}

var (
	errGone              = errors.New("the caller has gone")
	errUnavailable error = &sandbox.Error{Status: http.StatusServiceUnavailable, Code: "UNAVAILABLE", Message: "Try again later."}
	// Each cloud sends this as its own 500.
	errInternal = errors.New("an internal error")
)

// never is a write number that is never reached.
const never = -1

// faultPlan says which faults one try of a command gets. The zero value has none.
type faultPlan struct {
	enabled bool // whether calls fail at random, and an instance may end
	seed    uint64
	// stop is interrupted or killed. It comes at the write with the number
	// stopAt, or with midDrain, at that write to a node or a pod.
	stop     fault
	stopAt   int
	midDrain bool
	// An instance ends at the write with the number endAt, or endLate calls
	// after it, when the cloud may be at work on that write.
	endAt, endLate int
}

// injector injects faults into one try of a command, through the hooks of the cloud and the cluster.
type injector struct {
	faultPlan
	world  *world
	totals *counter
	ctx    context.Context
	cancel context.CancelFunc

	mu                    sync.Mutex
	seen                  map[string]uint64    // by action
	down                  map[string]time.Time // by action, until when
	writes, clusterWrites int
	// stopped says that stop has come, and leaseTrouble that a call for the Lease was failed.
	stopped, leaseCallFailed bool
}

// sourceFor returns the random source for an action's next call. It does not depend
// on how calls of other actions interleave, as a shared source would.
func (s *injector) sourceFor(action string) *rand.Rand {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen[action]++
	hash := fnv.New64()
	fmt.Fprint(hash, action, s.seen[action])
	return rand.New(rand.NewPCG(s.seed, hash.Sum64()))
}

func (s *injector) record(f fault, where string) {
	s.totals.add(f.row(), 1)
	s.world.logf("  ! %s: %s", f, where)
}

// beforeWrite injects the faults that are planned for this write.
func (s *injector) beforeWrite(action string, toCluster bool) {
	s.mu.Lock()
	due := s.writes == s.stopAt
	if s.midDrain {
		due = toCluster && s.clusterWrites == s.stopAt
	}
	stop := due && s.stop != "" && !s.stopped
	s.stopped = s.stopped || stop
	s.writes++
	if toCluster {
		s.clusterWrites++
	}
	s.mu.Unlock()

	s.endInstanceIfDue()
	if stop {
		s.record(s.stop, "at "+action)
		s.cancel()
	}
	s.world.logf("      %s", action)
}

func (s *injector) endInstanceIfDue() {
	s.mu.Lock()
	due := false
	if s.enabled && s.endAt != never && s.writes > s.endAt {
		due, s.endLate = s.endLate == 0, s.endLate-1
	}
	s.mu.Unlock()
	if !due {
		return
	}
	if machines := s.world.cloud.Machines(); len(machines) > 0 {
		if id := machines[s.sourceFor("end").IntN(len(machines))].ProviderID; s.world.endInstance(id) {
			s.record(instanceEnded, id)
		}
	}
}

func (s *injector) isDown(action string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Before(s.down[action])
}

// dead reports a process that was killed, which gets no further call through.
func (s *injector) dead() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stopped && s.stop == killed
}

func (s *injector) onCloud(call sandbox.Call) error {
	all := readOdds
	if call.Writes && !s.dead() {
		all = writeOdds
		s.beforeWrite(call.Action, false)
	} else {
		s.endInstanceIfDue()
	}
	if s.dead() {
		return sandbox.ErrDenied
	}
	if !s.enabled {
		return nil
	}
	if s.isDown(call.Action) {
		return errUnavailable
	}
	random := s.sourceFor(call.Action)
	left := random.Float64()
	for _, o := range all {
		left -= o.probability
		if left < 0 {
			s.record(o.fault, call.Action)
			return s.inject(o.fault, call.Action, random)
		}
	}
	return nil
}

func (s *injector) inject(f fault, action string, random *rand.Rand) error {
	switch f {
	case throttled:
		return sandbox.ErrThrottled
	case failed:
		return pick(random, errUnavailable, errInternal)
	case outage:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.down[action] = time.Now().Add(pick(random, 20*time.Second, time.Minute, timeout/2, 24*time.Hour))
		return errUnavailable
	case delayed:
		select {
		case <-time.After(time.Duration(10+random.IntN(150)) * 100 * time.Millisecond):
			return nil
		case <-s.ctx.Done():
			return errGone
		}
	default:
		return sandbox.ErrDropReply
	}
}

func (s *injector) onCluster(call kubesim.Call) error {
	action, lease := fmt.Sprintf("%s %s/%s", call.Verb, call.Resource, call.Subresource), call.Resource == "leases"
	if call.Writes && !lease && !call.OnlyRecords() && !s.dead() {
		s.beforeWrite(action+" "+call.Name, true)
	}
	if s.dead() {
		return errGone
	}
	random := s.sourceFor(action)
	if !s.enabled || random.Float64() >= clusterOdds {
		return nil
	}
	s.record(clusterFailed, action)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leaseCallFailed = s.leaseCallFailed || lease
	return pick(random,
		apierrors.NewInternalError(errors.New("etcdserver: leader changed")),
		apierrors.NewServiceUnavailable("the server is shutting down"),
		apierrors.NewTooManyRequests("too many requests", 0))
}

// strandedLease reports whether the command had no way to release the Lease.
func (s *injector) strandedLease() bool {
	dead := s.dead()
	s.mu.Lock()
	defer s.mu.Unlock()
	return dead || s.leaseCallFailed
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
