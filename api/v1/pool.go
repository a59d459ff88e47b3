package v1

import (
	"maps"
	"slices"
	"strings"
)

// PoolSpec describes a pool. Its maps and lists are complete: an entry that
// leaves the file leaves the pool.
type PoolSpec struct {
	// Extends names a PoolDefaults document to start from. Maps merge; lists
	// and one-of blocks replace; null drops an inherited value.
	Extends string `json:"extends,omitempty" diff:"-"`
	// Cluster is the name of the cluster that the nodes join. Required.
	Cluster string `json:"cluster,omitempty" diff:"-"`
	// Owner is the team or repository that manages the pool. Another owner's
	// pool is refused without `--adopt`, and `--prune` reaches only this owner's.
	Owner string `json:"owner,omitempty"`
	// CloudName is the pool's name in the cloud. Default: `<cluster>-<name>` on
	// asg, else `<name>`.
	CloudName string `json:"cloudName,omitempty"`
	// Replaces names a pool of the same cluster and region to drain into this
	// one and delete. It is how a pool is renamed, or moved from asg to eks.
	Replaces *PoolRef `json:"replaces,omitempty" diff:"-"`
	// KubeContext is the cluster's kubeconfig context. Default: `--context`,
	// else the current one.
	KubeContext string `json:"kubeContext,omitempty" diff:"-"`
	// KubernetesVersion is the nodes' version, as in 1.34 or 1.34.3. On AWS it
	// chooses the image. On gke it may end as in -gke.1000, and is a minimum while
	// the pool auto-upgrades. Default: the cluster's version when the pool is
	// created, and then left alone.
	KubernetesVersion string `json:"kubernetesVersion,omitempty" diff:"ifset"`
	// Size is the number of nodes in the whole pool.
	Size Size `json:"size,omitzero"`
	// MachineTypes lists the machine types in order of preference. A gke pool
	// has one, by default `e2-medium`. On ocean the default is the Ocean cluster's list.
	MachineTypes []string `json:"machineTypes,omitempty"`
	// CapacityType is how the machines are bought. Only gke has `preemptible`, and
	// only asg and eks have `capacityBlock`. Default: `onDemand`, or the Ocean cluster's.
	CapacityType CapacityType `json:"capacityType,omitempty"`
	// Spot tunes `capacityType: spot` on asg. Ocean takes only `percentage`.
	Spot *Spot `json:"spot,omitempty"`
	// Zones limits the pool to these zones. Default: on AWS, those of the subnets;
	// on gke, the cluster's when the pool is created, and then left alone.
	Zones []string `json:"zones,omitempty" diff:"ifset"`
	// Disk is the disk that holds pods and images.
	Disk Disk `json:"disk,omitzero"`
	// Labels are the nodes' labels. Every node also gets `poolwright.dev/pool`.
	// GKE takes 1,024 characters of them, Poolwright's own included.
	Labels map[string]string `json:"labels,omitempty"`
	// Taints are the nodes' taints.
	Taints []Taint `json:"taints,omitempty"`
	// Tags are cloud tags, for the pool, its instances and their disks. On gke
	// they are resource labels; network tags are in `gke.config.tags`.
	Tags map[string]string `json:"tags,omitempty"`
	// Ignore lists the keys that another system owns.
	Ignore Ignore `json:"ignore,omitzero" diff:"-"`
	// Rollout says how nodes are replaced.
	Rollout Rollout `json:"rollout,omitzero"`

	// ASG runs the pool as a self-managed AWS Auto Scaling group.
	ASG *ASG `json:"asg,omitempty" oneof:"merge" diff:"inline"`
	// EKS runs the pool as an EKS managed node group.
	EKS *EKS `json:"eks,omitempty" oneof:"merge" diff:"inline"`
	// Ocean runs the pool as a Spot Ocean launch spec.
	Ocean *Ocean `json:"ocean,omitempty" oneof:"merge" diff:"inline"`
	// GKE runs the pool as a GKE node pool.
	GKE *GKE `json:"gke,omitempty" oneof:"merge" diff:"inline"`
}

// blockFields is the one table of backend blocks, in the order in which messages list them.
var blockFields = []blockField{
	newBlockField(BackendASG, func(s *PoolSpec) **ASG { return &s.ASG }),
	newBlockField(BackendEKS, func(s *PoolSpec) **EKS { return &s.EKS }),
	newBlockField(BackendGKE, func(s *PoolSpec) **GKE { return &s.GKE }),
	newBlockField(BackendOcean, func(s *PoolSpec) **Ocean { return &s.Ocean }),
}

// Replaced returns a stub that has the identity of the pool named in
// `replaces`, or nil. The pool must have its defaults.
func (p *WorkerPool) Replaced() *WorkerPool {
	ref := p.Spec.Replaces
	if ref == nil {
		return nil
	}
	old := NewWorkerPool(ref.Name, PoolSpec{Cluster: p.Spec.Cluster})
	if slices.Contains(p.Spec.replaceableBackends(), ref.Backend) {
		at := p.Spec.Locator()
		at.Backend = ref.Backend
		old.Spec.SetBlock(NewBlock(at))
	}
	old.Default()
	return old
}

// Stub returns a pool that has only this one's identity and cloud name, which is enough to find it.
func (p *WorkerPool) Stub() *WorkerPool {
	stub := NewWorkerPool(p.Name, PoolSpec{Cluster: p.Spec.Cluster, CloudName: p.Spec.CloudName})
	stub.Spec.SetBlock(NewBlock(p.Spec.Locator()))
	stub.Default()
	return stub
}

// NodeLabels returns the labels that the pool gives each node.
func (p *WorkerPool) NodeLabels() map[string]string {
	labels := map[string]string{PoolLabel: p.Name}
	maps.Copy(labels, p.Spec.Labels)
	return labels
}

// PoolRef names another pool of the same cluster and region.
type PoolRef struct {
	// Name is that pool's `metadata.name`. Default: this pool's.
	Name string `json:"name,omitempty"`
	// Backend is that pool's backend. Default: this pool's.
	Backend Backend `json:"backend,omitempty"`
}

// Size bounds the number of nodes.
type Size struct {
	// Min is the fewest nodes. Default: 0.
	Min int32 `json:"min,omitempty" diff:"always"`
	// Max is the most nodes. Required, unless `desired` is set, which it then equals.
	Max *int32 `json:"max,omitempty"`
	// Desired is enforced when set. Without it the live count is only kept
	// within the bounds, which leaves an autoscaler in charge. On gke it must
	// divide by the number of zones.
	Desired *int32 `json:"desired,omitempty" diff:"ifset"`
	// Initial is the count that a new pool starts with. Default: `min`.
	Initial *int32 `json:"initial,omitempty" diff:"-"`
	// Autoscaling turns on GKE's autoscaler, or gives an asg or eks pool the cluster
	// autoscaler's discovery tags, and an asg pool its scale-from-zero tags. Ocean always scales.
	// Default: on, if there is no `desired` and `min` is below `max`.
	Autoscaling *bool `json:"autoscaling,omitempty"`
}

// Target returns the count that a pool with live nodes should have. The size
// must have its defaults.
func (s Size) Target(live int) int {
	if s.Desired != nil {
		return int(*s.Desired)
	}
	return min(max(live, int(s.Min)), int(*s.Max))
}

// CapacityType is how machines are bought.
type CapacityType string

// The capacity types.
const (
	OnDemand      CapacityType = "onDemand"
	SpotCapacity  CapacityType = "spot"
	Preemptible   CapacityType = "preemptible"
	CapacityBlock CapacityType = "capacityBlock"
)

// Spot tunes the use of Spot capacity.
type Spot struct {
	// Percentage is the share of Spot nodes above `onDemandBase`, 0 to 100. Default: 100.
	Percentage *int32 `json:"percentage,omitempty"`
	// OnDemandBase is how many nodes are on demand before any is Spot. Default: 0.
	OnDemandBase int32 `json:"onDemandBase,omitempty"`
	// MaxPrice is the most to pay, in US dollars an hour. Default: the on-demand price.
	MaxPrice string `json:"maxPrice,omitempty"`
	// AllocationStrategy chooses among Spot offers. Default: `price-capacity-optimized`.
	AllocationStrategy SpotStrategy `json:"allocationStrategy,omitempty"`
	// OnDemandAllocationStrategy chooses the on-demand nodes' type. Default: `prioritized`.
	OnDemandAllocationStrategy OnDemandStrategy `json:"onDemandAllocationStrategy,omitempty"`
}

// SpotStrategy chooses among Spot offers.
type SpotStrategy string

// The Spot strategies.
const (
	SpotPriceCapacityOptimized       SpotStrategy = "price-capacity-optimized"
	SpotCapacityOptimized            SpotStrategy = "capacity-optimized"
	SpotCapacityOptimizedPrioritized SpotStrategy = "capacity-optimized-prioritized"
	SpotLowestPrice                  SpotStrategy = "lowest-price"
)

// OnDemandStrategy chooses among machine types for on-demand nodes.
type OnDemandStrategy string

// The on-demand strategies.
const (
	OnDemandPrioritized OnDemandStrategy = "prioritized"
	OnDemandLowestPrice OnDemandStrategy = "lowest-price"
)

// Disk describes a node's disk.
type Disk struct {
	// SizeGiB is the size. Default: the image's on asg and eks, the Ocean cluster's
	// on ocean, and 100 on gke.
	SizeGiB int32 `json:"sizeGiB,omitempty"`
	// Type is the cloud's disk type. On AWS: gp3 (the default), gp2, io1, io2, st1,
	// sc1 or standard. On gke: pd-standard, pd-balanced, pd-ssd or
	// hyperdisk-balanced; by default, GKE's choice for the machine type.
	Type string `json:"type,omitempty"`
	// IOPS is for AWS only. It is required for io1 and io2, and defaults to 3000 for gp3.
	IOPS int32 `json:"iops,omitempty"`
	// Throughput is in MiB/s, for gp3 only. Default: 125.
	Throughput int32 `json:"throughput,omitempty"`
	// Encrypted encrypts the disk, which on gke is always so. Default: true.
	Encrypted *bool `json:"encrypted,omitempty"`
	// KMSKey is the key: on AWS its ID, ARN or alias, and on gke its name, as in
	// `projects/P/locations/L/keyRings/R/cryptoKeys/K`. Default: the cloud's own.
	KMSKey string `json:"kmsKey,omitempty"`
}

// Taint keeps off the pods that do not tolerate it.
type Taint struct {
	// Key is the taint's key. Required.
	Key string `json:"key"`
	// Value is the taint's value.
	Value string `json:"value,omitempty"`
	// Effect is NoSchedule, PreferNoSchedule or NoExecute. Spellings such as
	// NO_SCHEDULE and no-schedule mean the same. Required.
	Effect TaintEffect `json:"effect"`
}

// String returns the taint as the kubelet's flag spells it.
func (t Taint) String() string {
	if t.Value == "" {
		return t.Key + ":" + string(t.Effect)
	}
	return t.Key + "=" + t.Value + ":" + string(t.Effect)
}

// ParseTaint reverses String. It does not validate.
func ParseTaint(text string) Taint {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	return Taint{Key: key, Value: value, Effect: TaintEffect(effect)}
}

// TaintEffect is what a taint does to a pod that does not tolerate it.
type TaintEffect string

// The taint effects, in Kubernetes' spelling.
const (
	NoSchedule       TaintEffect = "NoSchedule"
	PreferNoSchedule TaintEffect = "PreferNoSchedule"
	NoExecute        TaintEffect = "NoExecute"
)

var taintEffects = []TaintEffect{NoSchedule, PreferNoSchedule, NoExecute}

var withoutSeparators = strings.NewReplacer("_", "", "-", "")

// Canonical returns Kubernetes' spelling of the effect, or e if it is none.
func (e TaintEffect) Canonical() TaintEffect {
	letters := withoutSeparators.Replace(string(e))
	for _, effect := range taintEffects {
		if strings.EqualFold(letters, string(effect)) {
			return effect
		}
	}
	return e
}

// Ignore lists keys that are neither shown nor touched. In a pattern, `*`
// stands for any run of characters.
type Ignore struct {
	// Labels are patterns of label keys. A label that is also in `labels` is
	// set when a node boots, and then left alone.
	Labels Patterns `json:"labels,omitempty"`
	// Taints are patterns of taint keys. A taint that is also in `taints` is
	// set when a node boots, and then left alone, as a start-up taint needs.
	Taints Patterns `json:"taints,omitempty"`
	// Tags are patterns of tag keys.
	Tags Patterns `json:"tags,omitempty"`
}

// Patterns is a list of keys in which * stands for any run of characters,
// slashes included.
type Patterns []string

// Match reports whether any pattern matches the whole key.
func (p Patterns) Match(key string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool { return matchWildcards(pattern, key) })
}

func matchWildcards(pattern, key string) bool {
	piece, pattern, wild := strings.Cut(pattern, "*")
	rest, found := strings.CutPrefix(key, piece)
	if !wild {
		return piece == key
	}
	for found {
		if piece, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(rest, piece)
		}
		_, rest, found = strings.Cut(rest, piece)
	}
	return false
}
