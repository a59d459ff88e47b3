package kube

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolwright/poolwright/internal/chanlock"
	"github.com/poolwright/poolwright/internal/cluster"
)

// Nodes returns every node.
func (c *Client) Nodes(ctx context.Context) ([]*corev1.Node, error) {
	return listAll(ctx, c, c.sources().nodes, "")
}

// Pods returns every pod.
func (c *Client) Pods(ctx context.Context) ([]*cluster.Pod, error) {
	return listAll(ctx, c, c.sources().pods, "")
}

// TakeSnapshot lists all that the workload check needs.
func (c *Client) TakeSnapshot(ctx context.Context) (*cluster.Snapshot, error) {
	nodes := chanlock.OnceValues(func() ([]*corev1.Node, error) { return c.Nodes(ctx) })
	s, err := c.readSnapshot(ctx, nodes)
	_, nodesErr := nodes() // Whichever list is refused first, the user hears of the same one.
	return s, cmp.Or(nodesErr, err)
}

// ReadSnapshot is TakeSnapshot with nodes that were just read.
func (c *Client) ReadSnapshot(ctx context.Context, nodes []*corev1.Node) (*cluster.Snapshot, error) {
	return c.readSnapshot(ctx, func() ([]*corev1.Node, error) { return nodes, nil })
}

func (c *Client) readSnapshot(ctx context.Context, nodes func() ([]*corev1.Node, error)) (*cluster.Snapshot, error) {
	from, s := c.sources(), &cluster.Snapshot{Time: time.Now()}
	tasks, ctx := errgroup.WithContext(ctx)
	var unread unreadResources
	tasks.Go(func() error {
		if err := fill(ctx, c, from.pods, &s.Pods)(); err != nil {
			return err
		}
		return c.readAutoscalerGroups(ctx, s, &unread)
	})
	tasks.Go(fill(ctx, c, from.budgets, &s.Budgets))
	tasks.Go(fill(ctx, c, from.daemonSets, &s.DaemonSets))
	tasks.Go(fill(ctx, c, from.claims, &s.Claims))
	tasks.Go(fill(ctx, c, from.volumes, &s.Volumes))
	tasks.Go(fill(ctx, c, from.namespaces, &s.Namespaces))
	tasks.Go(fill(ctx, c, from.csiNodes, &s.CSINodes))
	tasks.Go(func() (err error) {
		s.ServerVersion, err = c.Version(ctx)
		return err
	})

	tasks.Go(fillOptional(ctx, c, from.deployments, &s.Deployments, &unread))
	tasks.Go(fillOptional(ctx, c, from.statefulSets, &s.StatefulSets, &unread))
	tasks.Go(fillOptional(ctx, c, from.replicaSets, &s.ReplicaSets, &unread))
	tasks.Go(fillOptional(ctx, c, from.revisions, &s.Revisions, &unread))
	tasks.Go(fillOptional(ctx, c, from.jobs, &s.Jobs, &unread))
	tasks.Go(fillOptional(ctx, c, from.cronJobs, &s.CronJobs, &unread))
	tasks.Go(fillOptional(ctx, c, from.quotas, &s.Quotas, &unread))
	tasks.Go(fillOptional(ctx, c, from.limitRanges, &s.LimitRanges, &unread))
	tasks.Go(fillOptional(ctx, c, from.priorityClasses, &s.PriorityClasses, &unread))
	tasks.Go(fillOptional(ctx, c, from.runtimeClasses, &s.RuntimeClasses, &unread))
	tasks.Go(fillOptional(ctx, c, from.serviceAccounts, &s.ServiceAccounts, &unread))
	tasks.Go(fillOptional(ctx, c, from.mutating, &s.MutatingWebhooks, &unread))
	tasks.Go(fillOptional(ctx, c, from.validating, &s.ValidatingWebhooks, &unread))
	tasks.Go(fillOptional(ctx, c, from.services, &s.Services, &unread))
	tasks.Go(fillOptional(ctx, c, from.classes, &s.StorageClasses, &unread))
	tasks.Go(func() (err error) {
		if s.Nodes, err = nodes(); err != nil {
			return err
		}
		return c.ReadKarpenter(ctx, s)
	})
	err := tasks.Wait()
	unread.add(s.Unread...)
	s.Unread = unread.sorted()
	return s, err
}

// Version returns the API server's version.
func (c *Client) Version(ctx context.Context) (string, error) {
	version, err := read(ctx, c.client.Discovery().ServerVersionWithContext)
	if err != nil {
		return "", c.explain("get /version", err)
	}
	return version.GitVersion, nil
}

func fill[T object](ctx context.Context, c *Client, s source[T], into *[]T) func() error {
	return func() (err error) {
		*into, err = listAll(ctx, c, s, "")
		return err
	}
}
