package history

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/parallel"
	"github.com/poolwright/poolwright/internal/progress"
)

// flushTimeout is how long the end of a command waits for what is still unwritten.
const flushTimeout = 5 * time.Second

// Source is what all the entries of one command share. Its fields are as in Entry.
type Source struct{ Command, Release, Digest string }

// Recorder takes one command's entries and events, and writes them in the background. Only Close waits
// for a cluster. It is safe for concurrent use. A nil Recorder discards everything.
type Recorder struct {
	source      Source
	run, origin string

	// mu also guards the writers' entries, and is never held across a call.
	mu sync.Mutex
	// Several contexts may lead to one cluster, each as another user.
	writers map[*kube.Client]*writer
	byPool  map[v1.Identity]*tracked
}

// NewRecorder returns a Recorder that must be closed.
func NewRecorder(source Source) *Recorder {
	return &Recorder{
		source: source, run: strings.ToLower(rand.Text()[:8]), origin: origin(),
		writers: map[*kube.Client]*writer{}, byPool: map[v1.Identity]*tracked{},
	}
}

// Begin starts a pool's entry, unless it has one. The caller fills in what comes from the plan.
func (r *Recorder) Begin(client *kube.Client, pool v1.Identity, e Entry) {
	if r == nil {
		return
	}
	e.Cluster, e.Name, e.Backend, e.Location = pool.Cluster, pool.Name, pool.Backend, pool.Location
	e.Run, e.Origin, e.Command, e.Release, e.Digest = r.run, r.origin, r.source.Command, r.source.Release, r.source.Digest
	e.Started, e.Updated, e.Outcome = time.Now(), time.Now(), Running
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byPool[pool] != nil {
		return
	}
	if r.writers[client] == nil {
		r.writers[client] = startWriter(client, &r.mu, r.origin)
	}
	w := r.writers[client]
	t := &tracked{Entry: e, writer: w, unwritten: true}
	t.key = fmt.Sprintf("%s-%s-%04d", e.Started.UTC().Format("20060102T150405Z"), r.run, len(r.byPool))
	w.entries, r.byPool[pool] = append(w.entries, t), t
	w.hurry() // The run may be killed.
}

// CountNodes changes the counts of a pool's entry. They are written with the next heartbeat.
func (r *Recorder) CountNodes(pool v1.Identity, edit func(*Nodes)) {
	r.edit(pool, func(t *tracked) { edit(&t.Nodes) })
}

// SetCause says why a pool is going back. It stays, however that ends.
func (r *Recorder) SetCause(pool v1.Identity, cause string) {
	r.edit(pool, func(t *tracked) {
		t.Cause, t.unwritten = cause, true
		t.writer.hurry()
	})
}

// End ends a pool's entry. One that is Done may end again, since a change can fail after it was made.
func (r *Recorder) End(pool v1.Identity, outcome Outcome, cause string) {
	r.edit(pool, func(t *tracked) {
		if t.Outcome != Running && t.Outcome != Done {
			return
		}
		if t.Cause != "" && cause != "" {
			t.Cause += "; "
		}
		t.Cause += cause
		t.Outcome, t.Updated, t.unwritten = outcome, time.Now(), true
		t.writer.hurry()
	})
}

// Event is one for a node.
type Event struct {
	kube.NodeEvent
	// Signed adds to its message who runs the command.
	Signed bool
}

// Event puts an event on a node of a pool whose entry has begun. It is dropped if too many are waiting.
func (r *Recorder) Event(pool v1.Identity, event Event) {
	event.At = time.Now()
	r.edit(pool, func(t *tracked) {
		select {
		case t.writer.events <- event:
		default:
		}
	})
}

func (r *Recorder) edit(pool v1.Identity, change func(*tracked)) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if t := r.byPool[pool]; t != nil {
		change(t)
	}
}

// Close writes what is left, and warns of what could not be written. An entry that has not ended is Interrupted.
// It follows all other calls.
func (r *Recorder) Close(report progress.Sink) {
	if r == nil {
		return
	}
	r.mu.Lock()
	for _, t := range r.byPool {
		if t.Outcome == Running {
			t.Outcome, t.Updated, t.unwritten = Interrupted, time.Now(), true
		}
	}
	r.mu.Unlock()
	for _, w := range r.writers {
		close(w.closing)
	}
	limited, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	var entries, events []error
	for _, w := range r.writers {
		entriesErr, eventsErr := w.wait(limited)
		entries, events = append(entries, entriesErr), append(events, eventsErr)
	}
	warn(report, "the history lacks this run, or its end", entries, "apply this release's deploy/rbac/apply.yaml")
	warn(report, "the nodes lack this run's events", events, "bind the Role poolwright-events of deploy/rbac/apply.yaml")
}

// warn sends one warning for all the clusters.
func warn(report progress.Sink, stage string, errs []error, ifForbidden string) {
	err := parallel.JoinDistinct(errs)
	if err == nil {
		return
	}
	detail := strings.ReplaceAll(err.Error(), "\n", "; ")
	if apierrors.IsForbidden(err) {
		detail += "; " + ifForbidden
	}
	report.Send(progress.Event{Stage: stage, Detail: detail, Status: progress.Warning})
}
