package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/parallel"
	"github.com/poolwright/poolwright/internal/retry"
)

// Upgrade is what a pool's document needs for its nodes to get a Kubernetes version.
type Upgrade struct {
	Pool *v1.WorkerPool
	// From is the document's version, or else the live pool's. It is empty if neither has one.
	From string
	// To and Pinned are the new kubernetesVersion and image.pinned. Pinned is empty where there is no image to pin.
	To, Pinned string
	// Current says that the pool has that version already. LeftAlone is any other reason to leave its document as it is.
	Current   bool
	LeftAlone error
	// Unchecked says that neither the cluster nor its cloud told the control plane's version.
	Unchecked bool
}

// Upgrades returns one for each selected pool. The version must be valid.
func (p *Planner) Upgrades(ctx context.Context, to string) ([]Upgrade, error) {
	pools := slices.DeleteFunc(slices.Clone(p.selected), func(doc v1.Object) bool { return !isPool(doc) })
	live, err := p.List(ctx, pools)
	if err != nil {
		return nil, err
	}
	p.clusters.read(ctx, pools)
	return parallel.Map(pools, func(doc v1.Object) (Upgrade, error) {
		u := upgrader{Upgrade: Upgrade{Pool: doc.(*v1.WorkerPool), To: to}, reader: p.readers[doc.Identity().Place]}
		u.cluster = p.clusters.latest[u.Pool.Spec.KubeContext]
		if own := live.resources[doc.Identity()]; len(own) > 0 {
			u.live = new(backend.Newest(own))
		}
		err := u.decide(ctx)
		return u.Upgrade, About(doc, err)
	})
}

type upgrader struct {
	Upgrade
	reader  backend.Reader
	cluster *Cluster
	// live is nil for a pool that is yet to be created.
	live *backend.Observed
}

func (u *upgrader) decide(ctx context.Context) error {
	spec := &u.Pool.Spec
	var running string
	if u.live != nil {
		running = u.live.Pool().Spec.KubernetesVersion
	}
	u.From = cmp.Or(spec.KubernetesVersion, running)
	if spec.AWS() != nil {
		u.To, _, _ = strings.Cut(u.To, "-") // Only GKE's versions have a suffix.
	}
	order := compareVersions(u.From, u.To)
	var halfMade error // As with a pin of another version.
	if order == 0 {
		var err error
		if halfMade, err = u.tryPlan(ctx, u.Pool); err != nil {
			return err
		}
	}
	switch why := spec.WhyVersionIsFixed(); {
	case order > 0:
		u.LeftAlone = fmt.Errorf("it has %s, which is newer", u.From)
	case compareVersions(running, u.To) > 0:
		u.LeftAlone = fmt.Errorf("it runs %s, which is newer", running)
	case order == 0 && halfMade == nil:
		u.Current = true
	case why != "":
		u.LeftAlone = errors.New(why)
	default:
		if order == 0 {
			u.To = u.From
		}
		return u.edit(ctx)
	}
	return nil
}

// edit finds the image for the new version, and makes sure that a plan would take both.
func (u *upgrader) edit(ctx context.Context) error {
	edited := u.Pool.DeepCopy()
	edited.Spec.KubernetesVersion = u.To
	if u.LeftAlone = versionFault(edited.Validate()); u.LeftAlone != nil {
		return nil
	}
	var err error
	if finder, ok := u.reader.(backend.ImageFinder); ok {
		u.Pinned, err = finder.NewestImage(ctx, edited, u.live)
		if fault, isFault := errors.AsType[v1.Fault](err); isFault {
			u.LeftAlone = errors.New(fault.Cause)
			return nil
		} else if err != nil {
			return err
		}
	}
	if u.Pinned != "" {
		edited.Spec.AWS().Image.Pinned = u.Pinned
	}
	if u.LeftAlone = u.checkControlPlane(ctx); u.LeftAlone == nil {
		u.LeftAlone, err = u.tryPlan(ctx, edited)
	}
	return err
}

// checkControlPlane goes by the cluster only if that is seen to be the pool's. A managed pool's backend checks for itself too.
func (u *upgrader) checkControlPlane(ctx context.Context) error {
	var server string
	if u.live != nil && u.cluster.Err == nil && len(u.cluster.nodeNames(u.live.Instances)) > 0 {
		server, _ = u.cluster.version(ctx)
	}
	if reader, ok := u.reader.(backend.ControlPlaneReader); ok && server == "" {
		server, _ = reader.ControlPlaneVersion(ctx, u.Pool.Spec.Cluster)
		u.Unchecked = server == ""
	}
	if have := backend.MinorVersion(server); have != "" && compareVersions(have, backend.MinorVersion(u.To)) < 0 {
		return fmt.Errorf("its control plane has %s; upgrade that first", have)
	}
	return nil
}

// tryPlan returns what the backend has against a document's version or image. It fails if the cloud cannot
// say. Any other fault of the document, such as a missing secret, is for plan to report.
func (u *upgrader) tryPlan(ctx context.Context, pool *v1.WorkerPool) (objection, err error) {
	_, err = u.reader.Plan(ctx, backend.PlanInput{Doc: pool, Live: u.live})
	if fault, isFault := errors.AsType[v1.Fault](err); isFault {
		return versionFault([]v1.Fault{fault}), nil
	}
	if _, refused := errors.AsType[backend.Explained](err); refused || retry.IsTransient(err) {
		return nil, err
	}
	return nil, context.Cause(ctx)
}

// versionFault returns the first fault that is about the Kubernetes version or the image, or nil.
func versionFault(faults []v1.Fault) error {
	for _, fault := range faults {
		if !fault.Warning && (slices.Contains(fault.Path, "kubernetesVersion") || slices.Contains(fault.Path, "image")) {
			return fault
		}
	}
	return nil
}

// compareVersions goes only as far as the target does, so 1.34.3 equals a target of 1.34. A version that is not known is older.
func compareVersions(have, target string) int {
	numbers := func(text string) []uint {
		main, build, _ := strings.Cut(text, "-gke.")
		parsed, err := version.ParseGeneric(main)
		if err != nil {
			return nil
		}
		if number, err := strconv.ParseUint(build, 10, 32); err == nil {
			return append(parsed.Components(), uint(number))
		}
		return parsed.Components()
	}
	own, wanted := numbers(have), numbers(target)
	return slices.Compare(own[:min(len(own), len(wanted))], wanted)
}
