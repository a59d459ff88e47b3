package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/sync/errgroup"

	v1 "github.com/poolwright/poolwright/api/v1"
)

const findImage = "check this block, machineTypes and kubernetesVersion, whose patch number an image's name may need"

// ImageHistory is what a live pool has launched. The pool keeps its image until the file asks for another.
type ImageHistory struct {
	// Versions are those whose image may stay, the one in use first.
	Versions []*Version
	// Adopting keeps the image in use, whatever found it.
	Adopting bool
}

func (p ImageHistory) kubernetesVersion() string {
	if len(p.Versions) == 0 {
		return ""
	}
	return p.Versions[0].Metadata.KubernetesVersion
}

// Request is a pool to resolve.
type Request struct {
	Pool    *v1.WorkerPool
	History ImageHistory
	// ApprovedImage is as in backend.PlanInput.
	ApprovedImage string
	// Architecture is that of the image, in EC2's spelling, for a pool with no machine types.
	Architecture string
}

// query works out what the pool's image block asks for.
func (c *Catalog) query(ctx context.Context, r Request) (imageQuery, error) {
	types, err := c.instanceTypesOf(ctx, r.Pool)
	if err != nil {
		return imageQuery{}, err
	}
	q := imageQuery{
		block:        *r.Pool.Spec.AWS().Image,
		version:      cmp.Or(r.Pool.Spec.KubernetesVersion, r.History.kubernetesVersion()),
		architecture: r.Architecture,
	}
	if len(types) > 0 {
		q.architecture = architecture(types[0])
	}
	if q.version != "" || !q.block.NeedsVersion() {
		return q, nil
	}
	found, err := c.clusters.One(ctx, r.Pool.Spec.Cluster)
	if err != nil {
		return q, err
	}
	if found == nil {
		return q, v1.Fault{
			Path:  v1.Path{"spec", "kubernetesVersion"},
			Cause: fmt.Sprintf("is needed to find the image, and %s has no EKS cluster %s to ask", c.clients.Region, r.Pool.Spec.Cluster),
			Fix:   "set it, or check the cluster's name",
		}
	}
	q.version = found.Version
	return q, nil
}

// ControlPlaneVersion is backend.ControlPlaneReader's method, as far as EKS knows.
func (c *Catalog) ControlPlaneVersion(ctx context.Context, cluster string) (string, error) {
	found, err := c.clusters.One(ctx, cluster)
	if err != nil || found == nil {
		return "", err
	}
	return found.Version, nil
}

// kept returns the image that the file fixes, or that the same query found before, or "".
func (q imageQuery) kept(history ImageHistory) string {
	if fixed := q.block.String(); fixed != "" {
		return fixed
	}
	for _, version := range history.Versions {
		if version.Metadata.ImageQueryDigest == q.digest() || history.Adopting {
			return aws.ToString(version.Data.ImageId)
		}
	}
	return ""
}

// chooseImage returns the pool's image, and a note if there is a newer one.
func (c *Catalog) chooseImage(ctx context.Context, r Request, q imageQuery) (*ec2types.Image, []string, error) {
	fault := func(cause, fix string) error { return v1.Fault{Path: field(r.Pool, "image"), Cause: cause, Fix: fix} }
	newest, missing, err := c.newest(ctx, q)
	if err != nil {
		return nil, nil, err
	}
	id := cmp.Or(q.kept(r.History), r.ApprovedImage, newest)
	if id == "" {
		return nil, nil, fault(missing, findImage)
	}
	orPin := ", or run poolwright pin to move to the newest"
	if q.block.ID != "" {
		orPin = ""
	}
	image, err := c.images.One(ctx, id)
	switch {
	case err != nil:
		return nil, nil, err
	case image == nil || image.State != ec2types.ImageStateAvailable:
		return nil, nil, fault(fmt.Sprintf("%s is not available to this account in %s, so no node could launch", id, c.clients.Region),
			"name another"+orPin)
	case string(image.Architecture) != q.architecture:
		return nil, nil, fault(fmt.Sprintf("%s is built for %s, but the machine types are %s", id, image.Architecture, q.architecture),
			"name an image for "+q.architecture+orPin)
	case newest != "" && newest != id:
		return image, []string{fmt.Sprintf("a newer image is available, %s; poolwright pin moves to it", newest)}, nil
	}
	return image, nil, nil
}

// NewestImage returns what the pool's image block finds today, or "" if it names an ID or nothing.
func (c *Catalog) NewestImage(ctx context.Context, r Request) (string, error) {
	image := r.Pool.Spec.AWS().Image
	if image == nil || image.ID != "" {
		return "", nil
	}
	q, err := c.query(ctx, r)
	if err != nil {
		return "", err
	}
	id, missing, err := c.newest(ctx, q)
	if err == nil && id == "" {
		err = v1.Fault{Path: field(r.Pool, "image"), Cause: missing, Fix: findImage}
	}
	return id, err
}

// PrefetchImages looks up, in batches, the images of many pools.
func (c *Catalog) PrefetchImages(ctx context.Context, requests []Request) error {
	var parameters, ids []string
	var searches []imageSearch
	var needNewest []imageQuery
	for _, r := range requests {
		if r.Pool.Spec.AWS().Image == nil || r.Pool.Spec.HasManagedImage() {
			continue
		}
		q, err := c.query(ctx, r)
		if _, own := errors.AsType[v1.Fault](err); own {
			continue // Plan reports it against the pool.
		} else if err != nil {
			return err
		}
		if search, ok := q.search(); ok {
			searches = append(searches, search)
		} else if name := q.parameter(); name != "" {
			parameters = append(parameters, name)
		}
		if id := q.kept(r.History); id != "" {
			ids = append(ids, id)
		} else {
			needNewest = append(needNewest, q)
		}
	}
	tasks, taskCtx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return c.parameters.Prefetch(taskCtx, parameters...) })
	tasks.Go(func() error { return c.searches.Prefetch(taskCtx, searches...) })
	if len(needNewest) == 0 { // Otherwise one call for all the images follows.
		tasks.Go(func() error { return c.images.Prefetch(taskCtx, ids...) })
	}
	if err := tasks.Wait(); err != nil {
		return err
	}
	for _, q := range needNewest {
		id, _, err := c.newest(ctx, q)
		if err != nil {
			return err
		}
		ids = append(ids, id)
	}
	return c.images.Prefetch(ctx, slices.DeleteFunc(ids, func(id string) bool { return id == "" })...)
}
