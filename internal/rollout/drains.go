package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/progress"
)

// restoreTimeout bounds the uncordoning that follows a failure or Ctrl-C.
const restoreTimeout = 30 * time.Second

// drains are the members in flight: being drained, or drained and not yet
// removed. Only the loop's goroutine calls its methods.
type drains struct {
	job     *Job
	flights []*flight
	// finished wakes the loop when a drain ends.
	finished chan struct{}
}

type flight struct {
	member backend.Member
	label  string
	// unjoined says that the member had no node when its drain began.
	unjoined bool
	cancel   context.CancelFunc
	// done is closed once err is set.
	done chan struct{}
	err  error
}

func newDrains(job *Job) *drains {
	return &drains{job: job, finished: make(chan struct{}, 1)}
}

func (d *drains) count() int { return len(d.flights) }

func (d *drains) find(member backend.Member) int {
	return slices.IndexFunc(d.flights, func(f *flight) bool { return f.member.ID == member.ID })
}

func (d *drains) has(member backend.Member) bool { return d.find(member) >= 0 }

func (d *drains) members() []backend.Member {
	var members []backend.Member
	for _, f := range d.flights {
		members = append(members, f.member)
	}
	return members
}

func (d *drains) start(ctx context.Context, member backend.Member) *flight {
	timeout := d.job.Settings.DrainTimeout.Duration
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the drain took over %s", timeout))
	f := &flight{member: member, label: member.ID, cancel: cancel, done: make(chan struct{})}
	name := d.job.Cluster.Node(member).Name
	if f.unjoined = name == ""; name != "" && name != member.ID {
		f.label = fmt.Sprintf("%s (%s)", name, member.ID)
	}
	d.flights = append(d.flights, f)
	go func() {
		f.err = d.job.Cluster.Drain(ctx, member, func(stage, detail string) {
			d.job.Progress.Send(progress.Event{Node: f.label, Stage: stage, Detail: detail})
		})
		close(f.done)
		select {
		case d.finished <- struct{}{}:
		default:
		}
	}()
	return f
}

// next returns a member that is drained, or the error of a drain that failed.
// A member that the pool no longer has counts as done.
func (d *drains) next(staying []backend.Member) (backend.Member, bool, error) {
	for _, f := range slices.Clone(d.flights) {
		if !slices.ContainsFunc(staying, func(m backend.Member) bool { return m.ID == f.member.ID }) {
			d.forget(f.member, "gone")
			continue
		}
		select {
		case <-f.done:
			if f.unjoined && f.err == nil && d.job.Cluster.Node(f.member).Name != "" {
				d.drop(f) // It may have taken pods since, so it must be chosen and drained anew.
				continue
			}
			return f.member, f.err == nil, f.failure()
		default:
		}
	}
	return backend.Member{}, false, nil
}

func (f *flight) failure() error {
	if f.err == nil {
		return nil
	}
	return fmt.Errorf("draining %s: %w", f.label, f.err)
}

// forget ends the flight of a member that is no more.
func (d *drains) forget(member backend.Member, stage string) {
	f := d.flights[d.find(member)]
	d.drop(f)
	d.job.Progress.Send(progress.Event{Node: f.label, Stage: stage, Status: progress.Done})
}

func (d *drains) drop(f *flight) {
	f.cancel()
	<-f.done
	d.flights = slices.DeleteFunc(d.flights, func(other *flight) bool { return other == f })
}

// stop gives up every flight, and lets its node take pods again.
func (d *drains) stop(ctx context.Context) error {
	for _, f := range d.flights {
		f.cancel()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), restoreTimeout)
	defer cancel()
	var errs []error
	for _, f := range d.flights {
		<-f.done
		event := progress.Event{Node: f.label, Stage: "kept", Detail: "uncordoned", Status: progress.Failed}
		if err := d.job.Cluster.Restore(ctx, f.member); err != nil {
			event.Detail = "still cordoned"
			errs = append(errs, fmt.Errorf("uncordoning %s: %w", f.label, err))
		}
		d.job.Progress.Send(event)
	}
	d.flights = nil
	return errors.Join(errs...)
}
