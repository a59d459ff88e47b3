package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/poolwright/poolwright/internal/chanlock"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/retry"
)

const (
	// minPause is how long changes gather for one write, and maxPause how soon one that failed is tried again.
	minPause = time.Second
	maxPause = 10 * time.Second
	// heartbeat is how often a running entry is written, so that a reader can tell when its run was killed.
	heartbeat = time.Minute
	// userTimeout leaves most of flushTimeout for the write.
	userTimeout = 2 * time.Second
	// maxQueuedEvents is more than the drains that start at once.
	maxQueuedEvents = 1024
)

// tracked is an entry of this run.
type tracked struct {
	Entry
	key       string
	writer    *writer
	unwritten bool
}

// writer serves one client, with a goroutine for its entries and one for its events.
type writer struct {
	client *kube.Client
	origin string
	cancel context.CancelFunc

	urgent, closing         chan struct{}
	entriesDone, eventsDone chan struct{}
	events                  chan Event

	// mu is the Recorder's. It guards the next three fields.
	mu                    *sync.Mutex
	entries               []*tracked
	entriesErr, eventsErr error

	userMu    chanlock.Mutex
	user      string
	userKnown bool
}

func startWriter(client *kube.Client, mu *sync.Mutex, origin string) *writer {
	// It is not the command's context, since Ctrl-C is to be recorded too.
	ctx, cancel := context.WithCancel(context.Background())
	w := &writer{
		client: client, origin: origin, cancel: cancel, mu: mu, urgent: make(chan struct{}, 1), closing: make(chan struct{}),
		entriesDone: make(chan struct{}), eventsDone: make(chan struct{}), events: make(chan Event, maxQueuedEvents),
	}
	go w.writeEntries(ctx)
	go w.writeEvents(ctx)
	return w
}

func (w *writer) hurry() {
	select {
	case w.urgent <- struct{}{}:
	default:
	}
}

// wait ends a writer that is closing, and returns why entries or events are missing.
func (w *writer) wait(ctx context.Context) (entriesErr, eventsErr error) {
	defer w.cancel()
	result := func(done chan struct{}, last *error) error {
		var late error
		select {
		case <-done:
		case <-ctx.Done():
		}
		if !isClosed(done) {
			late = fmt.Errorf("the cluster %s did not answer within %s", w.client.Name, flushTimeout)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		return cmp.Or(*last, late)
	}
	return result(w.entriesDone, &w.entriesErr), result(w.eventsDone, &w.eventsErr)
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (w *writer) writeEntries(ctx context.Context) {
	defer close(w.entriesDone)
	for ctx.Err() == nil {
		select {
		case <-w.urgent:
		case <-w.closing:
		case <-time.After(maxPause):
		}
		last := isClosed(w.closing)
		err := w.writeBatch(ctx)
		mayPass := retry.IsTransient(err) || apierrors.IsConflict(err)
		switch {
		case apierrors.IsForbidden(err), last && !mayPass:
			return
		case last:
			pause(ctx.Done(), minPause/2)
		default:
			pause(w.closing, minPause)
		}
	}
}

func pause(until <-chan struct{}, limit time.Duration) {
	select {
	case <-until:
	case <-time.After(limit):
	}
}

// writeBatch writes the entries that have changed, or whose heartbeat is due.
func (w *writer) writeBatch(ctx context.Context) error {
	batch := map[string]Entry{}
	w.mu.Lock()
	due := slices.DeleteFunc(slices.Clone(w.entries), func(t *tracked) bool {
		return !t.unwritten && (t.Outcome != Running || time.Since(t.Updated) < heartbeat)
	})
	for _, t := range due {
		if t.Outcome == Running {
			t.Updated = time.Now()
		}
		batch[t.key], t.unwritten = t.Entry, false
	}
	w.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}

	user := w.lookUpUser(ctx)
	for key, entry := range batch {
		entry.User = user
		batch[key] = entry
	}
	err := w.client.EditHistory(ctx, func(stored map[string]string) map[string]*string { return merge(stored, batch) })
	w.mu.Lock()
	defer w.mu.Unlock()
	w.entriesErr = err
	for _, t := range due {
		t.unwritten = t.unwritten || err != nil
	}
	return err
}

// lookUpUser returns "" if the API server does not say. Before Kubernetes 1.28, none does.
func (w *writer) lookUpUser(ctx context.Context) string {
	w.userMu.Lock()
	defer w.userMu.Unlock()
	if !w.userKnown {
		ctx, cancel := context.WithTimeout(ctx, userTimeout)
		defer cancel()
		user, err := w.client.User(ctx)
		w.user, w.userKnown = user, !retry.IsTransient(err)
	}
	return w.user
}

func (w *writer) writeEvents(ctx context.Context) {
	defer close(w.eventsDone)
	for ctx.Err() == nil && (!isClosed(w.closing) || len(w.events) > 0) {
		var event Event
		select {
		case event = <-w.events:
		case <-w.closing:
			continue
		}
		if event.Signed {
			event.Message += "; by " + cmp.Or(w.lookUpUser(ctx), w.origin)
		}
		// One that is lost in an outage is not worth a warning. A refusal is, and holds for the rest.
		if err := w.client.CreateNodeEvent(ctx, event.NodeEvent); apierrors.IsForbidden(err) {
			w.mu.Lock()
			w.eventsErr = err
			w.mu.Unlock()
			return
		}
	}
}
