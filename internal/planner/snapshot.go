package planner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/kube"
)

// This file lets a stored snapshot stand in for the cluster. The clouds are still read as they are now.

func clusterInSnapshot(s *cluster.Snapshot) *Cluster {
	c := &Cluster{
		name: "that the snapshot holds", stored: true, nodes: s.Nodes, byInstance: kube.ByInstance(s.Nodes),
		version:        func(context.Context) (string, error) { return s.ServerVersion, nil },
		snapshot:       func() (*cluster.Snapshot, error) { return s, nil },
		cloudRollGoals: func() ([]string, error) { return nil, nil },
	}
	if i := slices.IndexFunc(s.Namespaces, func(n *corev1.Namespace) bool { return n.Name == metav1.NamespaceSystem }); i >= 0 {
		c.ID = string(s.Namespaces[i].UID)
	}
	return c
}

// checkOneCluster refuses to judge the pools of several clusters by one snapshot.
func (cs *Clusters) checkOneCluster(docs []v1.Object) error {
	contexts := map[string]bool{}
	for _, doc := range docs {
		if pool, ok := doc.(*v1.WorkerPool); ok {
			contexts[pool.Spec.KubeContext] = true
		}
	}
	if cs.Snapshot != nil && len(contexts) > 1 {
		return errors.New("a snapshot is of one cluster, and these pools differ in spec.kubeContext; choose that one with -f or --cluster")
	}
	return nil
}

// missingFromSnapshot warns of the machines whose pods the check cannot have seen.
func (op *Operation) missingFromSnapshot() []impact.Finding {
	if !op.Cluster.stored || !op.affectsPods() {
		return nil
	}
	running := backend.InService(op.AllInstances())
	missing := len(running) - len(op.Cluster.nodeNames(running))
	if missing == 0 {
		return nil
	}
	message := fmt.Sprintf("the snapshot has no node for %d of its %d machines, so their pods were not checked", missing, len(running))
	return []impact.Finding{impact.NewFinding(v1.NotSimulated, op.findingObject(), message, "take a new snapshot")}
}
