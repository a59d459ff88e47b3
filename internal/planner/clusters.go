package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/chanlock"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/parallel"
	"github.com/poolwright/poolwright/internal/rollout"
)

// Clusters connects to each kubeconfig context once.
type Clusters struct {
	// Connect returns the client of a context; "" is the default one. If it is nil, there is no cluster.
	Connect func(kubeContext string) (*kube.Client, error)
	// Resources is as in engine.Engine, and may be nil.
	Resources func(context.Context, *kube.Client) ([]metav1.PartialObjectMetadata, error)
	// Snapshot, if set, stands in for every cluster. Nothing can be applied then.
	Snapshot *cluster.Snapshot

	latest map[string]*Cluster
	// shared says that several planners use the nodes as they were last read.
	shared bool
	// leased is nil until the run has taken its Leases, and then holds the IDs of their clusters.
	leased []string
}

// Cluster is one cluster's nodes, as they were when an Operation was decided.
type Cluster struct {
	// Client is nil for a cluster in a stored snapshot.
	Client *kube.Client
	// ID tells the cluster from every other. Several contexts may lead to one cluster.
	ID string
	// Err says why the cluster cannot be used.
	Err error

	// name is for messages, and ownNode is the node that this process runs on, if any.
	name, ownNode string
	stored        bool
	version       func(context.Context) (string, error)

	nodes      []*corev1.Node
	byInstance map[string]*corev1.Node
	// snapshot reads the workloads when first asked, to go with those nodes.
	snapshot func() (*cluster.Snapshot, error)
	// cloudRollGoals reads, when first asked, what a match holds under that name.
	cloudRollGoals func() ([]string, error)
}

// Node returns an instance's node, or nil.
func (c *Cluster) Node(instance backend.Instance) *corev1.Node { return c.byInstance[instance.ID] }

// CountReady counts the instances that are Ready nodes.
func (c *Cluster) CountReady(instances []backend.Instance) int {
	return len(lists.Filter(instances, func(i backend.Instance) bool { return c.Node(i) != nil && cluster.NodeReady(c.Node(i)) }))
}

func (c *Cluster) isNamed(instance backend.Instance, name string) bool {
	return name == instance.ID || (c.Node(instance) != nil && name == c.Node(instance).Name)
}

func (c *Cluster) nodeNames(instances []backend.Instance) []string {
	var names []string
	for _, instance := range instances {
		if node := c.Node(instance); node != nil {
			names = append(names, node.Name)
		}
	}
	return names
}

var errNotAPool = errors.New("it is not a pool")

var errNoLease = errors.New("its cluster was not in use when this run began")

// attach gives each match its cluster. One that cannot be reached is no error,
// since much can be done without it, unless the run has begun to rely on it.
func (cs *Clusters) attach(ctx context.Context, matches []*match, noDrain bool) error {
	if !cs.shared {
		var docs []v1.Object
		for _, m := range matches {
			docs = append(docs, m.doc)
		}
		if err := cs.checkOneCluster(docs); err != nil {
			return err
		}
		cs.read(ctx, docs)
	}
	for _, m := range matches {
		m.cluster = &Cluster{Err: errNotAPool}
		if pool, ok := m.doc.(*v1.WorkerPool); ok {
			m.cluster = cs.latest[pool.Spec.KubeContext]
		}
		if m.cluster.Err != nil && cs.isLeased(m.cluster) && !noDrain {
			return About(m.doc, m.cluster.Err)
		}
		if m.nativeBackend && m.desired != nil && m.desired.Live != nil && m.cluster.Err == nil {
			// A role that can only plan may not read them. Then it is apply that finds out.
			m.cloudRollGoals, _ = m.cluster.cloudRollGoals()
		}
	}
	return context.Cause(ctx)
}

func (cs *Clusters) isLeased(c *Cluster) bool { return c.ID != "" && slices.Contains(cs.leased, c.ID) }

// read lists the nodes of the documents' clusters.
func (cs *Clusters) read(ctx context.Context, docs []v1.Object) {
	if cs.latest == nil {
		cs.latest = map[string]*Cluster{}
	}
	fresh := map[string]*Cluster{}
	for _, doc := range docs {
		if pool, ok := doc.(*v1.WorkerPool); ok && fresh[pool.Spec.KubeContext] == nil {
			fresh[pool.Spec.KubeContext] = cs.connection(pool.Spec.KubeContext)
		}
	}
	_ = parallel.Each(slices.Collect(maps.Values(fresh)), func(c *Cluster) error {
		if c.Err == nil && !c.stored {
			c.Err = c.readNodes(ctx)
		}
		return nil
	})
	maps.Copy(cs.latest, fresh)
}

// connection returns a context's cluster. Unless it is a stored one, it has no nodes yet.
func (cs *Clusters) connection(kubeContext string) *Cluster {
	if cs.Snapshot != nil {
		return clusterInSnapshot(cs.Snapshot)
	}
	if known := cs.latest[kubeContext]; known != nil {
		again := &Cluster{Client: known.Client, ID: known.ID, Err: known.Err}
		if cs.isLeased(known) {
			again.Err = nil
		} else if cs.leased != nil {
			again.Err = cmp.Or(again.Err, errNoLease) // No node may be changed without the Lease.
		}
		return again
	}
	if cs.Connect == nil {
		return &Cluster{Err: kube.ErrNoKubeconfig}
	}
	client, err := cs.Connect(kubeContext)
	return &Cluster{Client: client, Err: err}
}

func (c *Cluster) readNodes(ctx context.Context) (err error) {
	c.name, c.ownNode, c.version = c.Client.Name, c.Client.OwnNode, c.Client.Version
	if c.ID == "" {
		if c.ID, err = c.Client.ID(ctx); err != nil {
			return err
		}
	}
	if c.nodes, err = c.Client.Nodes(ctx); err != nil {
		return err
	}
	c.byInstance = kube.ByInstance(c.nodes)
	c.snapshot = chanlock.OnceValues(func() (*cluster.Snapshot, error) { return c.Client.ReadSnapshot(ctx, c.nodes) })
	c.cloudRollGoals = chanlock.OnceValues(func() (goals []string, err error) {
		records, err := rollout.CloudRolls(ctx, c.Client)
		for _, record := range records {
			goals = append(goals, record.Goal)
		}
		return goals, err
	})
	return nil
}

// checkCluster says why the Operation's nodes cannot be seen, or returns nil.
//
// A cluster that knows none of a pool's instances is taken for the wrong one:
// there, every node would look empty, and be ended with its pods on it.
func checkCluster(op *Operation) error {
	c := op.Cluster
	if c.Err != nil {
		return c.Err
	}
	confirmed, contradicted := false, false
	for _, pool := range op.LivePools() {
		instances := backend.Active(pool.Instances)
		switch {
		case pool.Checkpoint != nil && pool.Checkpoint.Cluster == c.ID:
			confirmed = true // A rollout may have ended the last node that could tell.
		case pool.Checkpoint != nil && pool.Checkpoint.Cluster != "":
			return fmt.Errorf("the rollout of %s was begun in another cluster than %s", pool.CloudName, c.name)
		case len(c.nodeNames(instances)) > 0:
			confirmed = true
		case len(instances) > 0 && !op.IsSuccessor(pool): // A successor's first nodes may still be booting.
			contradicted = true
		}
	}
	if contradicted || (!confirmed && len(op.AllInstances()) > 0) {
		return fmt.Errorf("no machine of this pool is a node of the cluster %s, so that is the wrong cluster, or none has joined", c.name)
	}
	return nil
}
