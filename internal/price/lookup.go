package price

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// failureLifetime is how long a service that failed or was silent is left alone.
	failureLifetime = 10 * time.Minute
	// unlistedLifetime is how long a service's word stands that a machine has no price.
	unlistedLifetime = time.Hour
)

// stored is a lookup's file in the cache.
type stored struct {
	Quotes map[string]Quote `json:"quotes"`
	// Failures are by the hash of their caller.
	Failures map[string]failure `json:"failures,omitempty"`
}

type failure struct {
	Reason string    `json:"reason"`
	Time   time.Time `json:"time"`
	// Waited is set for a silence. A run that waits longer may yet get an answer.
	Waited time.Duration `json:"waited,omitempty"`
}

// lookup gets the prices of one Source in the background, and keeps them in the cache.
type lookup struct {
	source Source
	about  Description
	cache  *Cache
	wait   time.Duration

	mu     sync.Mutex
	quotes map[string]Quote
	asked  map[Machine]*request
	latest *request
	// failed ends all asking.
	failed error
	// overdue says that a plan went without an answer, and progressed that the source has stored some of its work.
	overdue, progressed bool
}

// request is one call of a Source, for some machines.
type request struct {
	// previous is the one before it to the same Source, or nil.
	previous *request
	begun    time.Time
	// done is closed once it has ended.
	done chan struct{}
}

// await reports whether it ends in time. The wait counts from its start, and there is none behind a request that is
// overdue, so that a slow or silent service adds nothing to a plan that took longer than the wait.
func (r *request) await(ctx context.Context, wait time.Duration) bool {
	if r.ended() || r.previous != nil && !r.previous.await(ctx, wait) {
		return r.ended()
	}
	ctx, cancel := context.WithDeadline(ctx, r.begun.Add(wait))
	defer cancel()
	select {
	case <-r.done:
	case <-ctx.Done():
	}
	return r.ended()
}

func (r *request) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func newLookup(source Source, cache *Cache, wait time.Duration) *lookup {
	l := &lookup{
		source: source, about: source.Describe(), cache: cache, wait: wait,
		quotes: map[string]Quote{}, asked: map[Machine]*request{},
	}
	file := Load[stored](cache, l.about.Scope)
	for key, quote := range file.Quotes {
		if Within(maxAge, quote.Time) && quote.sound() {
			l.quotes[key] = quote
		}
	}
	if last := file.Failures[hash(l.about.Caller)]; Within(failureLifetime, last.Time) && (last.Waited == 0 || wait <= last.Waited) {
		l.failed = fmt.Errorf("%s (not asked again until %s)", last.Reason, last.Time.Add(failureLifetime).Local().Format("15:04"))
	}
	return l
}

// fresh reports whether there is no need to ask.
func (l *lookup) fresh(m Machine) bool {
	quote := l.quotes[m.String()]
	if _, listed := quote.in(""); !listed {
		return Within(unlistedLifetime, quote.Time)
	}
	return Within(m.Lifetime(), quote.Time)
}

// ask starts one request for the machines that need it, and returns those requests that the machines depend on.
func (l *lookup) ask(ctx context.Context, machines []Machine) (requests []*request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var missing []Machine
	next := &request{previous: l.latest, begun: time.Now(), done: make(chan struct{})}
	for _, m := range machines {
		if l.failed != nil || l.fresh(m) {
			continue
		}
		if l.asked[m] == nil {
			l.asked[m], missing = next, append(missing, m)
		}
		requests = append(requests, l.asked[m])
	}
	if len(missing) > 0 {
		l.latest = next
		go func() {
			defer close(next.done)
			l.fetch(ctx, missing)
		}()
	}
	return requests
}

func (l *lookup) fetch(ctx context.Context, machines []Machine) {
	quotes, err := l.source.Quotes(ctx, machines, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.progressed = true
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err == nil:
		for _, m := range machines {
			quote, listed := quotes[m]
			if !listed {
				quote.Time = time.Now()
			}
			l.quotes[m.String()] = quote
		}
		l.overdue = false
		l.store(nil)
	case ctx.Err() == nil:
		l.failed = err
		if _, signedOut := errors.AsType[SignedOut](err); !signedOut {
			l.store(&failure{Reason: err.Error(), Time: time.Now()})
		}
	}
}

// store adds to the file as it is now, since another run may have written it meanwhile.
func (l *lookup) store(failed *failure) {
	file := Load[stored](l.cache, l.about.Scope)
	merged := stored{Quotes: map[string]Quote{}, Failures: map[string]failure{}}
	for _, quotes := range []map[string]Quote{file.Quotes, l.quotes} {
		for key, quote := range quotes {
			if Within(maxAge, quote.Time) && quote.sound() && !quote.Time.Before(merged.Quotes[key].Time) {
				merged.Quotes[key] = quote
			}
		}
	}
	for caller, last := range file.Failures {
		if caller != hash(l.about.Caller) && Within(failureLifetime, last.Time) {
			merged.Failures[caller] = last
		}
	}
	if failed != nil {
		merged.Failures[hash(l.about.Caller)] = *failed
	}
	Store(l.cache, l.about.Scope, merged)
}

// errNotAsked is for a price that is not in the cache, in a run that asks no service.
var errNotAsked = errors.New("this run asks no price service, and the cache lacks a price")

// quote returns the best that has come by now. That is an expired price if no new one has.
func (l *lookup) quote(m Machine) (_ Quote, expired bool, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	quote := l.quotes[m.String()]
	request := l.asked[m]
	if l.fresh(m) || request != nil && request.ended() && l.failed == nil && !quote.Time.IsZero() {
		return quote, false, nil
	}
	l.overdue = l.overdue || request != nil
	_, listed := quote.in("")
	switch {
	case listed:
		return quote, true, nil
	case l.failed != nil:
		return quote, false, l.failed
	case request == nil:
		return quote, false, errNotAsked
	case l.progressed:
		return quote, false, fmt.Errorf("%s is partly read, and the next run goes on with it; to wait longer, set %s", l.about.Name, WaitVariable)
	default:
		return quote, false, errors.New(l.silence())
	}
}

func (l *lookup) silence() string {
	return fmt.Sprintf("%s gave no answer within %s; check the network and the credentials, or set %s", l.about.Name, l.wait, WaitVariable)
}

// close remembers a service that was waited for, and has still given nothing.
func (l *lookup) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.overdue && l.failed == nil && !l.progressed {
		l.store(&failure{Reason: l.silence(), Time: time.Now(), Waited: l.wait})
	}
}
