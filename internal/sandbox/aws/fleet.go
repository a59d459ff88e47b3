package awssim

import (
	"github.com/poolwright/poolwright/internal/sandbox"
	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

var _ sandbox.Fleet = (*Cloud)(nil)

// Machines returns the instances that are launching or in service. Those that
// run BrokenImage never join a cluster.
func (c *Cloud) Machines() (machines []sandbox.Machine) {
	c.in(Region, func(r *region) {
		managers := map[string]*nodegroup{}
		for _, n := range r.nodegroups() {
			managers[n.groupName()] = n
		}
		for _, i := range sim.Keep(sim.ByKey(r.instances), (*instance).active) {
			m := i.snapshot().machine()
			if n := managers[i.Group]; n != nil {
				n.manage(&m, i)
			}
			machines = append(machines, m)
		}
	})
	return machines
}

func (i Instance) machine() sandbox.Machine {
	m := sandbox.Machine{
		ProviderID:   i.ProviderID(),
		Name:         i.PrivateDNSName,
		Region:       Region,
		Zone:         i.Zone,
		Type:         i.Type,
		Architecture: "amd64",
		CPUs:         i.CPUs,
		MemoryMiB:    i.MemoryMiB,
		GPUs:         i.GPUs,
		VolumeDriver: "ebs.csi.aws.com",
		UserData:     i.UserData,
		Launching:    i.State == Pending,
		Broken:       i.Image == BrokenImage,
	}
	if i.Architecture == "arm64" {
		m.Architecture = "arm64"
	}
	return m
}

// Watch calls notify whenever an instance comes into service or leaves it, and
// when a node group's labels or taints may have changed.
func (c *Cloud) Watch(notify func()) (cancel func()) {
	return c.subscribe(func(Event) { notify() })
}
