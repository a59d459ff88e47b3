package rollout

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/health"
	"github.com/poolwright/poolwright/internal/kube"
)

// recordVersion changes only if an earlier release would misread a record. Fields may be added without that.
const recordVersion = 1

// Record is the part of an unfinished rollout that is too large for its checkpoint.
// It is stored in the cluster, before the rollout's first write to the cloud.
type Record struct {
	Version int `json:"version"`
	// Goal identifies what the rollout leads to. When the file changes again, so does it.
	Goal string `json:"goal,omitempty"`
	// Replacing says that nodes are replaced, and not only added or removed.
	Replacing bool `json:"replacing,omitempty"`
	// OnlyNamed says that the rollout replaces only some nodes, as roll --node does.
	OnlyNamed bool `json:"onlyNamed,omitempty"`
	// Old holds the IDs of the instances that were there before. It is nil if that is not known.
	Old []string `json:"old"`
	// LaunchedEarly holds those of Old that had the new settings already, as after --no-roll. Going back replaces them too.
	LaunchedEarly []string `json:"launchedEarly,omitempty"`
	// Count is the size of the pool before.
	Count    int             `json:"count"`
	Baseline health.Baseline `json:"baseline"`
	// Canary is the ID of the new instance that has passed as the canary.
	Canary string `json:"canary,omitempty"`

	// Before is what going back restores. It is nil if that is not known.
	Before *Before `json:"before,omitempty"`
	// Postponed says that Before is from before a write with --no-roll. The record then outlives that run.
	Postponed bool `json:"postponed,omitempty"`
	// Failure says why the rollout is going back.
	Failure string `json:"failure,omitempty"`
	// Cause is its redact.Summary.
	Cause string `json:"cause,omitempty"`
	// Abandoned holds the IDs of the instances that going back replaces. It is nil until they are known.
	Abandoned []string `json:"abandoned"`

	// CloudRoll is set while the cloud may be rolling the pool itself.
	CloudRoll *CloudRoll `json:"cloudRoll,omitempty"`

	// store is nil if the rollout has no cluster.
	store   *kube.Client
	key     string
	unsaved bool
}

// Before is a pool as it was before a rollout. Its bounds are in the checkpoint.
type Before struct {
	CloudName string `json:"cloudName"`
	// Autoscaled says that any growth since is an autoscaler's, and so is to stay.
	Autoscaled bool              `json:"autoscaled,omitempty"`
	Labels     map[string]string `json:"labels,omitempty"`
	Taints     []v1.Taint        `json:"taints,omitempty"`
	// LiftedTaints is as in backend.Desired.
	LiftedTaints []string `json:"liftedTaints,omitempty"`
	// Templates are its nodes, one for each machine type and zone.
	Templates []corev1.Node `json:"templates,omitempty"`
	// Good is an outdated instance that was Ready.
	Good GoodInstance `json:"good,omitzero"`
	// Backup is from backend.Reverter. If it is secret, it is stored in a Secret instead.
	Backup       []byte `json:"backup,omitempty"`
	BackupSecret bool   `json:"backupSecret,omitempty"`
}

// GoodInstance is what backend.Reverter needs to know of an instance.
type GoodInstance struct {
	ID          string `json:"id"`
	Revision    string `json:"revision"`
	MachineType string `json:"machineType"`
}

// CloudRoll lets any run in the cluster find a pool that the cloud is rolling.
type CloudRoll struct {
	// Pool has only what it takes to list it.
	Pool  *v1.WorkerPool `json:"pool"`
	Since time.Time      `json:"since"`
	// Nodes holds the UID of each old instance's node, since a cloud may recreate an instance under its name.
	Nodes map[string]types.UID `json:"nodes,omitempty"`
	// Kubelets holds their versions, since a cloud may also upgrade a node in place.
	Kubelets map[string]string `json:"kubelets,omitempty"`
}

const recordPrefix = "pool-"

// NewRecord returns an empty record for a pool. With a nil client, it is never stored.
func NewRecord(client *kube.Client, id v1.Identity) *Record {
	return &Record{Version: recordVersion, store: client, key: RecordKey(id)}
}

// RecordKey returns the key under which a pool's record is stored.
func RecordKey(id v1.Identity) string { return recordPrefix + backend.IdentityDigest(id) }

// Resume prepares a stored record for another run. If the file has changed again, its new nodes are yet to be proven.
func (r *Record) Resume(goal string, replacing bool) {
	if r.Goal != goal {
		r.Goal, r.Canary = goal, ""
		r.Baseline.ForgetDrains()
	}
	r.Replacing, r.Failure = r.Replacing || replacing, ""
}

// Load reads the stored record, and reports whether there is one.
func (r *Record) Load(ctx context.Context) (bool, error) {
	if r.store == nil {
		return false, nil
	}
	stored, err := r.store.Stored(ctx)
	if stored[r.key] == nil {
		return false, err
	}
	if err := r.decode(stored[r.key]); err != nil {
		return false, err
	}
	if r.Before != nil && r.Before.BackupSecret {
		r.Before.Backup, err = r.store.StoredSecret(ctx, r.key)
	}
	return true, err
}

func (r *Record) decode(data []byte) error {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		err = json.NewDecoder(reader).Decode(r)
	}
	if err != nil || r.Version != recordVersion {
		return fmt.Errorf("the key %s of the ConfigMap kube-system/poolwright-rollouts was edited, or written by a later Poolwright; "+
			"upgrade, or remove the key and with it the way back", r.key)
	}
	return nil
}

// Create stores a new record, with its secret backup.
func (r *Record) Create(ctx context.Context) error {
	// The record comes first, since it is what leads to the Secret. The cloud has not been written to yet.
	if err := r.Save(ctx); err != nil || r.store == nil || r.Before == nil || !r.Before.BackupSecret {
		return err
	}
	return r.store.StoreSecret(ctx, r.key, r.Before.Backup)
}

// Save stores the record as it is now.
func (r *Record) Save(ctx context.Context) error {
	if r.store != nil {
		data, err := r.encode()
		if err != nil {
			return err
		}
		if err := r.store.Store(ctx, map[string][]byte{r.key: data}); err != nil {
			return err
		}
	}
	r.unsaved = false
	return nil
}

// compressors are kept, since each is about a megabyte and a record is saved for every drain.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// encode compresses, since a ConfigMap holds one megabyte and a pool may have thousands of workloads.
func (r *Record) encode() ([]byte, error) {
	public := *r
	if r.Before != nil && r.Before.BackupSecret {
		public.Before = new(*r.Before)
		public.Before.Backup = nil
	}
	var data bytes.Buffer
	writer := compressors.Get().(*gzip.Writer)
	defer compressors.Put(writer)
	writer.Reset(&data)
	err := errors.Join(json.NewEncoder(writer).Encode(public), writer.Close())
	return data.Bytes(), err
}

// Delete removes what is stored. The record can still be used, but is stored no more.
func (r *Record) Delete(ctx context.Context) error {
	if r.store == nil {
		return nil
	}
	if r.Before != nil && r.Before.BackupSecret {
		if err := r.store.UnstoreSecret(ctx, r.key); err != nil {
			return err
		}
	}
	if err := r.store.Unstore(ctx, r.key); err != nil {
		return err
	}
	r.store = nil
	return nil
}

// CloudRolls returns the records of the cloud's own rolls in the cluster that no run has seen to their end.
func CloudRolls(ctx context.Context, client *kube.Client) ([]Record, error) {
	stored, err := client.Stored(ctx)
	var rolls []Record
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		// A record that cannot be read is reported by the runs for its own pool.
		var r Record
		if strings.HasPrefix(key, recordPrefix) && r.decode(stored[key]) == nil && r.CloudRoll != nil {
			rolls = append(rolls, r)
		}
	}
	return rolls, err
}

// TemplatesOf returns one of the nodes for each machine type and zone, as a template.
func TemplatesOf(nodes []*corev1.Node, spec *v1.PoolSpec, lifted []string) []corev1.Node {
	var templates []corev1.Node
	seen := map[[2]string]bool{}
	for _, node := range nodes {
		kind := [2]string{node.Labels[corev1.LabelInstanceTypeStable], node.Labels[corev1.LabelTopologyZone]}
		if seen[kind] || !cluster.NodeReady(node) {
			continue
		}
		seen[kind] = true
		var template corev1.Node
		template.Labels, template.Spec.Taints = maps.Clone(node.Labels), catalog.LastingTaints(spec)
		template.Status.Allocatable = node.Status.Allocatable
		delete(template.Labels, corev1.LabelHostname)
		templates = append(templates, template)
	}
	return catalog.WithoutTaints(templates, lifted)
}
