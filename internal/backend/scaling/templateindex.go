package scaling

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/chanlock"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/progress"
)

// TemplateIndex knows which launch templates exist and who owns them, as of its last Read.
type TemplateIndex struct {
	clients   *awsapi.Clients
	templates *launch.Templates

	mu     chanlock.Mutex
	byName map[string]*launch.Template
	// usedBy lists groups by template ID. It is nil until someone asks.
	usedBy map[string][]string
	// ofEKS holds the groups behind the region's node groups, whatever their cluster. It is filled with usedBy.
	ofEKS []*Group
}

// Read returns the templates that are marked for the clusters, and any other
// that holds a name which the pools want.
func (x *TemplateIndex) Read(ctx context.Context, pools []*v1.WorkerPool, clusters []string) ([]launch.Template, error) {
	templates, err := x.templates.InClusters(ctx, clusters)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, template := range templates {
		seen[template.Name] = true
	}
	var missing []string
	for _, pool := range pools {
		if name := pool.TemplateName(); !seen[name] {
			seen[name], missing = true, append(missing, name)
		}
	}
	named, err := x.templates.Named(ctx, missing)
	if err != nil {
		return nil, err
	}
	templates = append(templates, named...)
	x.mu.Lock()
	defer x.mu.Unlock()
	x.byName, x.usedBy = make(map[string]*launch.Template, len(templates)), nil
	for i, template := range templates {
		x.byName[template.Name] = &templates[i]
	}
	return templates, nil
}

// Get returns the template with a name, or nil.
func (x *TemplateIndex) Get(name string) *launch.Template {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.byName[name]
}

// Request starts the request for a version of the template with a name, which need not exist yet.
func (x *TemplateIndex) Request(l *launch.Launch, name string) launch.VersionRequest {
	return launch.VersionRequest{Launch: l, Name: name, Template: x.Get(name)}
}

func templatePath(pool *v1.WorkerPool) v1.Path {
	return v1.Path{"spec", string(pool.Identity().Backend), "launchTemplate"}
}

// External returns the version that a pool uses as it is, or nil if it names none.
func (x *TemplateIndex) External(ctx context.Context, pool *v1.WorkerPool) (version *launch.Version, err error) {
	named := pool.Spec.AWS().LaunchTemplate
	if !named.External() {
		return nil, nil
	}
	if template := x.Get(named.Name); template != nil {
		number := strings.Replace(named.Version, "$Latest", fmt.Sprint(template.Latest), 1)
		version, err = x.templates.Version(ctx, template.ID, "", number)
	}
	if version == nil && err == nil {
		err = v1.Fault{
			Path:  templatePath(pool),
			Cause: fmt.Sprintf("%s has no template %s with a version %s", x.clients.Region, named.Name, named.Version),
			Fix:   "check the name and the version",
		}
	}
	return version, err
}

// TemplateUse says which template a live pool launches from, if Poolwright may write to it.
type TemplateUse struct {
	// TemplateID is empty if there is no such pool, or no such template.
	TemplateID string
	// Group is the pool's Auto Scaling group, and SharedWith any other user that the caller knows of.
	Group, SharedWith string
}

// CheckName refuses to take over a template that is not the pool's alone.
func (x *TemplateIndex) CheckName(ctx context.Context, pool *v1.WorkerPool, name string, use TemplateUse) error {
	template := x.Get(name)
	if template == nil || template.Mark.SamePool(launch.MarkOf(pool)) {
		return nil
	}
	fault := v1.Fault{
		Path:  templatePath(pool),
		Cause: fmt.Sprintf("a launch template named %s exists, and is not this pool's", template.Name),
		Fix:   "set another name here, or add a version to use that template as it is",
	}
	if use.TemplateID != template.ID {
		return fault
	}
	if template.Mark != (launch.Mark{}) {
		return nil // It is the predecessor's, and a successor gets its own.
	}
	user, err := x.OtherUser(ctx, template.ID, use.Group)
	user = cmp.Or(use.SharedWith, user)
	if user != "" {
		fault.Cause = fmt.Sprintf("the group %s uses the launch template %s too", user, template.Name)
		return fault
	}
	return err
}

// OtherUser returns another Auto Scaling group, marked or not, that launches from a template.
// AWS would let us change or delete the template while that group uses it.
// The region's groups are listed on the first call after each Read.
func (x *TemplateIndex) OtherUser(ctx context.Context, templateID, except string) (string, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.usedBy == nil {
		groups, err := Describe(ctx, x.clients, &autoscaling.DescribeAutoScalingGroupsInput{})
		if err != nil {
			return "", err
		}
		x.usedBy, x.ofEKS = map[string][]string{}, nil
		for _, g := range groups {
			if g.ofEKS() && !g.Deleting() {
				x.ofEKS = append(x.ofEKS, g)
			}
			for _, spec := range append(g.overrideTemplates(), g.TemplateSpec()) {
				if spec != nil && !g.Deleting() {
					id := aws.ToString(spec.LaunchTemplateId)
					x.usedBy[id] = append(x.usedBy[id], g.Name)
				}
			}
		}
	}
	if others := lists.Without(x.usedBy[templateID], []string{except}); len(others) > 0 {
		return others[0], nil
	}
	return "", nil
}

var errNodeGroupDenied = errors.New("a node group may use the template")

// otherUserOrNodeGroup is OtherUser, and also finds the node groups of any cluster. Their Auto Scaling groups
// launch from EKS's copy of a template, but EKS needs the original for each update.
func (x *TemplateIndex) otherUserOrNodeGroup(ctx context.Context, templateID, except string) (string, error) {
	if user, err := x.OtherUser(ctx, templateID, except); user != "" || err != nil {
		return user, err
	}
	x.mu.Lock()
	groups := x.ofEKS
	x.mu.Unlock()
	var denied error
	for _, g := range groups {
		if g.Name == except {
			continue
		}
		nodegroup, err := g.nodegroup(ctx)
		switch {
		case awsapi.HasCode(err, "ResourceNotFoundException"):
		case awsapi.IsDenied(err):
			denied = fmt.Errorf("%w: %w", errNodeGroupDenied, backend.TrimSDKPrefix(err))
		case err != nil:
			return "", err
		case nodegroup.Status == ekstypes.NodegroupStatusDeleting:
		case nodegroup.LaunchTemplate != nil && aws.ToString(nodegroup.LaunchTemplate.Id) == templateID:
			return g.Name, nil
		}
	}
	return "", denied
}

// Delete deletes a template. If another group has come to use it, only the mark is removed.
func (x *TemplateIndex) Delete(ctx context.Context, id string) error {
	user, err := x.otherUserOrNodeGroup(ctx, id, "")
	// A role that is confined to one cluster must still be able to delete its own pools.
	if err != nil && !errors.Is(err, errNodeGroupDenied) {
		return err
	}
	if user != "" {
		return x.templates.Unmark(ctx, id)
	}
	return x.templates.Delete(ctx, id)
}

// Prune deletes the versions of a group's template that launch.Templates.Unused finds, unless another group uses the
// template. No change depends on that, so a failure is only a warning.
func (x *TemplateIndex) Prune(ctx context.Context, g *Group, inUse *launch.Version, needed []launch.Ref) {
	if err := x.prune(ctx, g, inUse, needed); err != nil && ctx.Err() == nil {
		progress.From(ctx).Send(progress.Event{
			Status: progress.Warning, Stage: "unused template versions stay", Detail: backend.TrimSDKPrefix(err).Error(),
		})
	}
}

func (x *TemplateIndex) prune(ctx context.Context, g *Group, inUse *launch.Version, needed []launch.Ref) error {
	template := x.Get(inUse.TemplateName)
	if template == nil || template.ID != inUse.TemplateID {
		return nil
	}
	warm, err := g.warmVersions(ctx)
	if err != nil {
		return err
	}
	unused, err := x.templates.Unused(ctx, template, inUse, slices.Concat(needed, warm))
	if len(unused) == 0 {
		return err
	}
	if user, err := x.otherUserOrNodeGroup(ctx, template.ID, g.Name); user != "" || err != nil {
		return err
	}
	return x.templates.DeleteVersions(ctx, unused)
}
