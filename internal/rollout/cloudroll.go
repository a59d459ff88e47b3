package rollout

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/health"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/poll"
	"github.com/poolwright/poolwright/internal/retry"
)

// WatchCloudRoll puts the gates around a roll that the cloud makes. It returns once
// roll has, and the workloads are up. A gate that fails ends roll's context first.
func WatchCloudRoll(ctx context.Context, job Job, roll func(context.Context) error) error {
	r := newRun(ctx, job)
	rollCtx, cancel := context.WithCancel(ctx)
	rolled, ended := make(chan error, 1), false
	defer func() {
		cancel()
		if !ended {
			<-rolled
		}
	}()
	outage := retry.Outage{Limit: r.Settings.ReadyTimeout.Duration, MaxPause: r.Poll}
	var v view
	observe := func() (err error) {
		v, err = r.observeCloudRoll(ctx)
		return err
	}
	if err := outage.Do(ctx, func() error { return errors.Join(observe(), r.trackAll(ctx, v)) }); err != nil {
		ended = true
		return err
	}
	old := lists.Filter(v.active, func(i backend.Instance) bool { return !backend.Contains(v.new, i.ID) })
	go func() { rolled <- roll(rollCtx) }()

	for backoff := (poll.Backoff{Longest: r.Poll}); ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case err := <-rolled:
			ended = true
			if err != nil {
				return err
			}
			r.monitor.NodeAdded()
			backoff.Reset()
		case <-time.After(backoff.Next()):
		}
		if err := outage.Do(ctx, observe); err != nil {
			return err
		}
		old = r.notifyReplaced(old, v)
		if gate := health.Worse(r.monitor.NewPods(), r.newNodes.gate()); gate.State == health.Fail {
			return r.failure(ctx, gate.Problem)
		}
		if ended && !r.newNodes.awaited() {
			if result, err := r.checkFinalGates(ctx, v); result == finished || err != nil {
				return err
			}
		}
	}
}

// trackAll notes how the workloads stand on every old node, since the cloud does not say when it drains one.
func (r *run) trackAll(ctx context.Context, v view) error {
	for _, instance := range v.active {
		if !backend.Contains(v.new, instance.ID) {
			r.monitor.BeginDrain(v.nodes[instance.ID].Name)
		}
	}
	_, err := r.saveRecord(ctx, v)
	return err
}

// observeCloudRoll returns a view that is always at its target, since the size is the cloud's business.
func (r *run) observeCloudRoll(ctx context.Context) (view, error) {
	status, err := r.To.Observe(ctx)
	if err != nil {
		return view{}, err
	}
	v := view{active: backend.Active(status.Instances)}
	v.new = lists.Filter(v.active, func(i backend.Instance) bool {
		node := r.Cluster.Cache().Node(r.Cluster.Node(i).Name)
		recreated := node != nil && node.UID != r.Record.CloudRoll.Nodes[i.ID]
		kubelet, known := r.Record.CloudRoll.Kubelets[i.ID]
		upgraded := known && node != nil && node.Status.NodeInfo.KubeletVersion != kubelet
		return recreated || upgraded || !slices.Contains(r.Record.Old, i.ID)
	})
	v = r.withCluster(v)
	r.trackNewNodes(v, true)
	return v, nil
}
