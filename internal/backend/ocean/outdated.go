package ocean

import (
	"encoding/base64"
	"fmt"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/lists"
)

// inputs are the settings that only a new node can take. Machine types are
// not among them, since each node tells its own.
type inputs struct {
	// fixed must be equal for a node to be current.
	fixed []string
	// Adding a subnet, or removing a NoExecute taint, needs no new nodes.
	subnets, noExecuteTaints []string
}

// inputs leaves out what is inherited, so that a change to the Ocean cluster rolls nothing.
func (g *group) inputs() inputs {
	s := &g.spec
	in := inputs{subnets: lists.Sorted(s.SubnetIDs)}
	add := func(name string, value any) { in.fixed = append(in.fixed, fmt.Sprint(name, "=", value)) }
	addDisk := func(name string, d v1.Disk) {
		add(name, []any{d.SizeGiB, d.Type, d.IOPS, d.Throughput, d.Encrypted != nil && *d.Encrypted, d.KMSKey})
	}
	add("image", s.ImageID)
	add("boot", g.bootDigest())
	add("profile", g.profile())
	add("groups", lists.Sorted(s.SecurityGroupIDs))
	add("capacity", g.capacityType())
	if s.PublicIP != nil {
		add("public", *s.PublicIP)
	}
	m := s.MetadataOptions
	if m != nil && (m.HTTPTokens != "" || m.HopLimit != 0) {
		add("metadata", []any{m.HTTPTokens, m.HopLimit})
	}
	disk, volumes := g.disks()
	addDisk("disk", disk)
	for _, volume := range volumes {
		addDisk(volume.DeviceName, volume.Disk)
	}
	for _, taint := range g.metadata.taints {
		// With inherited user data a new node would not get the taint either, so replacing nodes is no use.
		if taint.Effect == v1.NoExecute && s.UserData != "" {
			in.noExecuteTaints = append(in.noExecuteTaints, taint.String())
		}
	}
	return in
}

// digest is stored in users' accounts, so the way it is worked out must never change.
func (in inputs) digest() string {
	return backend.Digest(backend.Digest(in.fixed...), backend.Digest(in.subnets...), backend.Digest(in.noExecuteTaints...))
}

// satisfiedBy reports whether nodes launched from the old inputs need no replacing.
func (in inputs) satisfiedBy(old inputs) bool {
	return slices.Equal(in.fixed, old.fixed) && in.keepsSubnets(old) && lists.Subset(in.noExecuteTaints, old.noExecuteTaints)
}

func (in inputs) keepsSubnets(old inputs) bool {
	return lists.Subset(old.subnets, in.subnets) && (len(old.subnets) == 0) == (len(in.subnets) == 0)
}

// bootDigest identifies the user data: by its inputs if Poolwright wrote it, and otherwise by its bytes.
func (g *group) bootDigest() string {
	switch {
	case g.spec.UserData == "":
		return ""
	case g.metadata.userDataChecksum == g.userDataChecksum():
		return g.metadata.bootDigest
	default:
		return "foreign-" + g.userDataChecksum()
	}
}

// withBootDigestOf returns the group with the other's digest, if both have the same user data, apart from any join token.
func (g *group) withBootDigestOf(other *group) *group {
	if g.spec.UserData != other.spec.UserData && !bootstrap.Equivalent(g.userData(), other.userData()) {
		return g
	}
	same := *g
	same.spec.UserData = other.spec.UserData
	same.metadata.bootDigest, same.metadata.userDataChecksum = other.metadata.bootDigest, other.metadata.userDataChecksum
	return &same
}

func (g *group) sameBootstrap(other *group) bool {
	return g.withBootDigestOf(other).bootDigest() == other.bootDigest()
}

func (g *group) userData() bootstrap.Redacted {
	content, err := base64.StdEncoding.DecodeString(g.spec.UserData)
	if err != nil {
		return bootstrap.Redacted{}
	}
	return bootstrap.Redact(content)
}

func (g *group) userDataChecksum() string { return backend.Digest(g.spec.UserData) }

// markOutdated returns the instances, with Outdated set on those that differ from the group's settings.
func (g *group) markOutdated() []backend.Instance {
	instances := g.instances()
	for i, instance := range instances {
		instances[i].Outdated = g.hasWrongType(instance) || g.hasOldInputs(instance)
	}
	return instances
}

func (g *group) hasOldInputs(instance backend.Instance) bool {
	return instance.Revision != g.metadata.history.current.inputs
}

func (g *group) hasWrongType(m backend.Instance) bool {
	types := g.spec.InstanceTypes
	return len(types) > 0 && !slices.Contains(types, m.MachineType) && !slices.Contains(g.metadata.adoptedTypes, m.MachineType)
}

// markOutdatedOrRequested is markOutdated, plus the instances that are marked for replacement.
func (g *group) markOutdatedOrRequested() []backend.Instance {
	instances := g.markOutdated()
	for i, node := range g.nodes {
		if g.checkpoint != nil && node.CreatedAt.Before(parseTime(g.checkpoint.ReplacementMark)) {
			instances[i].Outdated = true
		}
	}
	return instances
}
