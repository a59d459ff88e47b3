package eks

import (
	"cmp"
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/scaling"
	"github.com/poolwright/poolwright/internal/lists"
)

// Machines implements backend.MachineReader. Where EC2 does not answer, a group still knows its capacity type and its release.
func (b *Backend) Machines(ctx context.Context, pools []backend.Observed, others []*corev1.Node) (backend.Machines, error) {
	machines, err := b.Catalog.Machines(ctx, pools, others, func(pool *backend.Observed) string {
		return backend.NativeOf[group](pool).version.ImageID()
	})
	for _, pool := range pools {
		g := backend.NativeOf[group](&pool)
		for _, instance := range pool.Instances {
			if machine := machines.ByInstance[instance.ID]; machine.Spot == nil {
				machine.Spot = new(pool.Pool().Spec.CapacityType == v1.SpotCapacity)
				machines.ByInstance[instance.ID] = machine
			}
		}
		if g.image().release != "" {
			machines.Launches[pool.UID] = g.addRelease(machines.ByInstance)
		}
	}
	return machines, err
}

// addRelease gives the group's release to the machines that run it, and returns it with what EC2 has said of its AMI.
func (g *group) addRelease(machines map[string]backend.Machine) backend.Image {
	var ami backend.Image
	current := lists.Filter(g.instances(), func(i backend.Instance) bool { return g.runsItsRelease(i, machines[i.ID].Image) })
	for _, instance := range current {
		ami = cmp.Or(ami, machines[instance.ID].Image)
	}
	release := g.image().describe(ami)
	for _, instance := range current {
		machines[instance.ID] = backend.Machine{Image: release, Spot: machines[instance.ID].Spot}
	}
	return release
}

// runsItsRelease goes by the AMI's name, which ends in the release. Without one it goes by the
// instance's template version, unless an update may have moved only one of the release and the template.
func (g *group) runsItsRelease(instance backend.Instance, ami backend.Image) bool {
	own := g.image()
	_, date, _ := strings.Cut(own.release, "-")
	if ami.Name != "" {
		return strings.HasSuffix(ami.Name, "-v"+own.release) || strings.HasSuffix(ami.Name, "-"+own.version+"-v"+date)
	}
	return !g.busy() && !g.hasPendingRoll() && instance.Revision == scaling.RefOf(g.asg.TemplateSpec()).String()
}

// describe adds the release to what EC2 says of its AMI, and the release's date if EC2 gave none.
func (i image) describe(ami backend.Image) backend.Image {
	ami.Release = i.release
	if _, date, _ := strings.Cut(i.release, "-"); ami.Created.IsZero() && systemOf(i.amiType) != v1.BottlerocketOS {
		ami.Created, _ = time.Parse("20060102", date)
	}
	return ami
}
