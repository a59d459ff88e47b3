package kube

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/poolwright/poolwright/internal/cluster"
)

// SnapshotWithAutoscalers is Snapshot, with what the cluster's autoscalers say now. That is seldom needed, and so is not cached.
func (w *Watch) SnapshotWithAutoscalers(ctx context.Context) (*cluster.Snapshot, error) {
	s := w.Snapshot()
	s.Time = time.Now()
	if err := w.readAutoscalerGroups(ctx, s, &unreadResources{}); err != nil {
		return nil, err
	}
	return s, w.ReadKarpenter(ctx, s)
}

// readAutoscalerGroups needs the snapshot's pods, which tell where an autoscaler runs.
func (c *Client) readAutoscalerGroups(ctx context.Context, s *cluster.Snapshot, unread *unreadResources) error {
	for _, namespace := range cluster.AutoscalerNamespaces(s.Pods) {
		status, err := c.readConfigMap(ctx, namespace, cluster.AutoscalerConfigMap)
		switch {
		case apierrors.IsForbidden(err):
			unread.add(cluster.AutoscalerStatus)
		case err != nil:
			return err
		case status != nil:
			s.AutoscalerGroups = append(s.AutoscalerGroups, cluster.ParseAutoscalerStatus(status)...)
		}
	}
	return nil
}
