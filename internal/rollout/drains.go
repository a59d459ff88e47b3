package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/redact"
	"github.com/poolwright/poolwright/internal/retry"
)

// uncordonTimeout bounds the uncordoning that follows a failure or Ctrl-C.
const uncordonTimeout = 30 * time.Second

// drains are the nodes that are being drained, or are drained and not yet
// terminated. Only the loop's goroutine calls its methods.
type drains struct {
	// ctx is the whole run's, since a drain outlives the pass that starts it.
	ctx  context.Context
	job  *Job
	list []*drain
	// finished wakes the loop when a drain ends.
	finished chan struct{}
}

type drain struct {
	instance backend.Instance
	options  kube.DrainOptions
	// node is its name when the drain began, which stays known if the Node is deleted.
	node string
	// hadNode is false if the instance had not joined by then.
	hadNode bool
	// inTheWay says that a pod can be scheduled only once this node has gone.
	inTheWay bool
	// mayBeEnding says that the cloud may have taken a request to terminate it, so it must get no more pods.
	mayBeEnding bool
	// label names the node in errors, as progress does.
	label    string
	progress progress.Sink

	began  time.Time
	cancel context.CancelFunc
	// done is closed once err is set.
	done chan struct{}
	err  error
}

func (d *drain) hasEnded() bool {
	select {
	case <-d.done:
		return true
	default:
		return false
	}
}

func newDrains(ctx context.Context, job *Job) *drains {
	return &drains{ctx: ctx, job: job, finished: make(chan struct{}, 1)}
}

func (ds *drains) count() int { return len(ds.list) }

func (ds *drains) running() bool {
	return slices.ContainsFunc(ds.list, func(d *drain) bool { return !d.hasEnded() })
}

func (ds *drains) has(instance backend.Instance) bool {
	return slices.ContainsFunc(ds.list, func(d *drain) bool { return d.instance.ID == instance.ID })
}

func (ds *drains) instances() []backend.Instance {
	var instances []backend.Instance
	for _, d := range ds.list {
		instances = append(instances, d.instance)
	}
	return instances
}

// after returns the instances whose drains began after this one.
func (ds *drains) after(d *drain) []backend.Instance {
	return ds.instances()[slices.Index(ds.list, d)+1:]
}

func (ds *drains) start(instance backend.Instance, options kube.DrainOptions) {
	ctx, cancel := context.WithCancel(ds.ctx)
	name := ds.job.Cluster.Node(instance).Name
	d := &drain{instance: instance, options: options, node: name, hadNode: name != "", label: instance.ID, cancel: cancel, done: make(chan struct{})}
	d.began = time.Now()
	if d.hadNode && name != instance.ID {
		d.label = fmt.Sprintf("%s (%s)", name, instance.ID)
	}
	d.progress = ds.job.Progress.ForNode(d.label)
	options.Progress = d.progress
	ds.list = append(ds.list, d)
	go func() {
		outage := retry.Outage{Limit: options.Timeout, MaxPause: ds.job.Poll}
		err := outage.Do(progress.With(ctx, d.progress), func() error { return ds.job.Cluster.Drain(ctx, instance, options) })
		if err != nil {
			summary := strings.TrimSuffix("draining "+d.label+": "+redact.Summary(err), ": ")
			d.err = redact.WithSummary(fmt.Errorf("draining %s: %w", d.label, err), summary)
		} else {
			ds.job.notify(NodeEvent{Reason: Drained, Node: ds.job.Cluster.Node(instance)})
		}
		close(d.done)
		select {
		case ds.finished <- struct{}{}:
		default:
		}
	}()
}

func (ds *drains) restart(d *drain) {
	ds.drop(d)
	ds.start(d.instance, d.options)
	ds.list[len(ds.list)-1].mayBeEnding = d.mayBeEnding
}

// ended returns the drains that have succeeded or failed. It forgets those of instances that the pool no longer has.
func (ds *drains) ended(active []backend.Instance) []*drain {
	var ended []*drain
	for _, d := range slices.Clone(ds.list) {
		if !backend.Contains(active, d.instance.ID) {
			ds.finish(d, "gone")
		} else if d.hasEnded() {
			ended = append(ended, d)
		}
	}
	return ended
}

// finish reports and forgets the drain of an instance that no longer exists.
func (ds *drains) finish(d *drain, stage string) {
	ds.drop(d)
	if d.mayBeEnding {
		ds.job.keepCordoned(ds.ctx, d.instance)
	}
	d.progress.Send(progress.Event{Stage: stage, Status: progress.Done})
}

func (ds *drains) drop(d *drain) {
	d.cancel()
	<-d.done
	ds.list = slices.DeleteFunc(ds.list, func(other *drain) bool { return other == d })
}

// stop gives up every drain, and uncordons its node if that is to stay.
func (ds *drains) stop() error {
	for _, d := range ds.list {
		if d.hasEnded() && d.err != nil && ds.ctx.Err() == nil {
			ds.job.notify(NodeEvent{Reason: DrainFailed, Node: ds.job.Cluster.Node(d.instance), Cause: redact.Summary(errors.Unwrap(d.err))})
		}
		d.cancel()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ds.ctx), uncordonTimeout)
	defer cancel()
	var errs []error
	for _, d := range ds.list {
		<-d.done
		event := progress.Event{Stage: "kept", Detail: "uncordoned", Status: progress.Failed}
		if d.hadNode && ds.job.Cluster.Node(d.instance).Name == "" {
			event.Detail = "its Node is deleted, so it takes no pods"
		} else if d.mayBeEnding {
			event.Detail = "still cordoned, since the cloud may be terminating it"
		} else if err := ds.job.Cluster.Uncordon(ctx, d.instance); err != nil {
			event.Detail = "still cordoned"
			errs = append(errs, fmt.Errorf("uncordoning %s: %w", d.label, err))
		} else {
			ds.job.notify(NodeEvent{Reason: Uncordoned, Node: ds.job.Cluster.Node(d.instance)})
		}
		d.progress.Send(event)
	}
	ds.list = nil
	return errors.Join(errs...)
}
