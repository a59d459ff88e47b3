package soak

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/progress"
	"github.com/poolwright/poolwright/internal/rollout"
	"github.com/poolwright/poolwright/internal/sandbox"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
)

// This file holds the edits in which the workloads decide how a roll ends.

var podFaults = []kubesim.Fault{{RestartEvery: 10 * time.Second}, {RestartEvery: 2 * time.Minute}, {Unready: true}}

// badImage moves a pool to an image on which some pods fail, at once or after
// the first old node has gone. The roll must be taken back.
func (r *run) badImage(p *pool) bool {
	if len(r.pools) > 1 {
		r.destroy(slices.DeleteFunc(slices.Clone(r.pools), func(other *pool) bool { return other == p })...)
		r.deploy()
	}
	before, old, goodImage := p.clone(), r.machinesOf(p), r.cloud.Machines()[0].Image
	r.changeOneOf(p, p.backend.image)
	if r.random.IntN(2) == 0 {
		r.changeOneOf(p, p.backend.live...)
	}
	fault, apps := pick(r.random, podFaults...), pick(r.random, []string{"api"}, []string{"agent"}, []string{"api", "db", "worker"})
	var failing atomic.Bool
	fail := func() {
		r.logf("  ! the pods of %v get %+v", apps, fault)
		failing.Store(true)
		r.cluster.SetFaults(func(pod *corev1.Pod, on sandbox.Machine) kubesim.Fault {
			if on.Image != goodImage && slices.Contains(apps, pod.Labels["app"]) {
				return fault
			}
			return kubesim.Fault{}
		})
	}
	r.sick.Store(true)
	if late := r.random.IntN(3) == 0; late {
		r.onEvent.Store(new(progress.Sink(func(event progress.Event) {
			isLeft := func(m sandbox.Machine) bool { return m.Image == goodImage && !strings.Contains(event.Node, m.Name) }
			// With no old node left the roll may end in this instant, before any pod has shown the fault.
			if event.Stage == "terminated" && !failing.Load() && slices.ContainsFunc(r.cloud.Machines(), isLeft) {
				r.podsFailed.Store(true)
				fail()
			}
		})))
	} else {
		fail()
	}

	r.noteFiles()
	roll, rolledBack := r.applying(engine.Request{}, p), false
	r.retry(func(ctx context.Context) error {
		err := roll(ctx)
		rolledBack = errors.Is(err, engine.ErrRolledBack)
		if rolledBack {
			r.logf("  error: %v", err)
			return nil
		}
		return err
	})
	r.onEvent.Store(nil)
	if failing.Load() && !rolledBack {
		r.t.Fatal("the roll onto a bad image was called done")
	}
	if rolledBack {
		*p = *before
	}
	r.verify(r.request(engine.Request{}, p))
	r.want(r.wrongCount(p, len(old)))
	r.cluster.SetFaults(nil)
	return rolledBack
}

// rollUnhealthy rolls a pool while one workload is down wherever it runs, and the others are slow to start.
func (r *run) rollUnhealthy(p *pool) {
	fault, slow := pick(r.random, podFaults...), kubesim.Fault{StartDelay: time.Duration(r.random.Int64N(int64(timeout / 2)))}
	r.logf("  ! the pods of worker get %+v, and the others %+v", fault, slow)
	r.cluster.SetFaults(func(pod *corev1.Pod, _ sandbox.Machine) kubesim.Fault {
		if pod.Labels["app"] == "worker" {
			return fault
		}
		return slow
	})
	r.reset()
	replacingAll(func(r *run, p *pool) { r.changeOneOf(p, p.backend.roll...) })(r, p)
	r.cluster.SetFaults(nil)
}

// stopAfterCanary stops a roll there, and then goes on or goes back.
func (r *run) stopAfterCanary(p *pool) bool {
	before, old := p.clone(), r.machinesOf(p)
	r.changeOneOf(p, p.backend.roll...)
	r.noteFiles()
	canary, stopped := r.applying(engine.Request{StopAfterCanary: true}, r.pools...), false
	r.retry(func(ctx context.Context) error {
		err := canary(ctx)
		stopped = errors.Is(err, rollout.ErrStoppedAfterCanary)
		if stopped {
			return nil
		}
		return err
	})
	if stopped && r.random.IntN(2) == 0 {
		r.logf("rollback")
		r.retry(r.applying(engine.Request{Rollback: true}, r.pools...))
		*p = *before
		r.verify(r.request(engine.Request{}, r.pools...))
	} else {
		r.apply(engine.Request{})
		r.want(r.notReplaced(old))
	}
	r.want(r.wrongCount(p, len(old)))
	return stopped
}

// rollNatively has the cloud make a roll, under the gates.
func (r *run) rollNatively(p *pool) {
	p.values[strategy], p.values[windows[p.backend].format] = "native", ""
	replacingAll(func(r *run, p *pool) { r.changeOneOf(p, p.backend.roll...) })(r, p)
	delete(p.values, strategy)
}
