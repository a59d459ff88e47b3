package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// Group is the API group, and the domain of every key that Poolwright owns.
	Group = "poolwright.dev"
	// APIVersion is the apiVersion of every document.
	APIVersion = Group + "/v1"
	// PoolLabel is on every node, with the pool's name as its value.
	PoolLabel = Group + "/pool"
)

// The kinds of document.
const (
	KindWorkerPool         = "WorkerPool"
	KindPoolDefaults       = "PoolDefaults"
	KindSoleTenantTemplate = "SoleTenantTemplate"
	KindSoleTenantGroup    = "SoleTenantGroup"
)

// ResourceKinds returns the kinds that are an Object, in the order in which
// they are created: each may need the one before it.
func ResourceKinds() []string {
	return []string{KindSoleTenantTemplate, KindSoleTenantGroup, KindWorkerPool}
}

// Object is a document that stands for a resource in a cloud.
type Object interface {
	// Identity says which resource this is.
	Identity() Identity
	// Claim returns its owner and its name in the cloud.
	Claim() Claim
	// Validate returns every fault in the document as it was written.
	Validate() []Fault
	// Default fills omitted fields and puts each value in canonical form, so that documents that mean the
	// same are equal. It is idempotent.
	Default()
}

// Claim is the part of a spec that every kind has.
type Claim struct{ Owner, CloudName string }

// Dependent is an Object that may name another, which must exist before it.
// Its methods need the defaults.
type Dependent interface {
	Object
	// Needs returns a stub that has the other's identity, and the path of the field that names it. It
	// returns nil if none is named.
	Needs() (Object, Path)
	// Bind returns a copy that has the other's name in the cloud in that field.
	Bind(cloudName string) Object
}

// Backend names a way to run nodes.
type Backend string

// Place is where a backend keeps a resource.
type Place struct {
	Backend Backend
	// Location is the region or zone.
	Location string
	// Account is the Google project or the Spot account. On AWS it is empty,
	// since the credentials choose it.
	Account string
	// Credentials are those that the file names for AWS. They may change while the
	// resource stays, so they are in no digest and in no key of what is stored.
	Credentials Credentials `json:"-"`
}

// Identity tells a resource from all others. It survives replacement.
type Identity struct {
	Kind string
	Place
	Cluster string
	Name    string
}

// String returns the short form used in messages, such as "prod/web".
func (id Identity) String() string {
	switch {
	case id.Cluster != "":
		return id.Cluster + "/" + id.Name
	case id.Backend == BackendCompute:
		return id.Kind + "/" + id.Name // A template and its group often share a name.
	default:
		return id.Name
	}
}

// InCloud returns a key that is equal for two resources if their names would collide in the cloud.
func (id Identity) InCloud(cloudName string) Identity {
	id.Name = cloudName
	if id.Backend.Traits().RegionalNames {
		id.Cluster = ""
	}
	return id
}

// WorkerPool is a set of identically configured nodes in an existing cluster.
type WorkerPool struct {
	metav1.TypeMeta   `json:",inline" diff:"-"`
	metav1.ObjectMeta `json:"metadata" diff:"-"`

	// Spec describes the pool.
	Spec PoolSpec `json:"spec" diff:"inline"`
}

// PoolDefaults holds settings that pools share by naming it in `extends`.
type PoolDefaults struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	// Spec has the fields of a pool, all of them optional.
	Spec PoolSpec `json:"spec"`
}

// NewWorkerPool returns a pool with its apiVersion and kind filled in.
func NewWorkerPool(name string, spec PoolSpec) *WorkerPool {
	return &WorkerPool{TypeMeta: typeOf(KindWorkerPool), ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
}

func typeOf(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: APIVersion, Kind: kind} }

// Claim implements Object.
func (p *WorkerPool) Claim() Claim { return Claim{p.Spec.Owner, p.Spec.CloudName} }

// Identity implements Object.
func (p *WorkerPool) Identity() Identity {
	return Identity{Kind: KindWorkerPool, Place: p.Spec.Locator().Place, Cluster: p.Spec.Cluster, Name: p.Name}
}
