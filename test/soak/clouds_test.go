package soak

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	gcpsim "github.com/poolwright/poolwright/internal/sandbox/google"
	spotsim "github.com/poolwright/poolwright/internal/sandbox/spot"
	"github.com/poolwright/poolwright/test/harness"
)

// cloud is a sandbox, seen with none of the product's code.
type cloud interface {
	sandbox.Fleet
	Join(sandbox.Nodes)
	Advance()
	SetHook(sandbox.Hook)

	engine() *engine.Engine
	// end ends a machine, if it still runs.
	end(providerID string) bool
	// busy reports work that the cloud will finish by itself.
	busy() bool
	// inventory returns the pools, and names whatever belongs to none of them.
	inventory() (pools []livePool, strays []string)
}

// livePool is a group, a node group, a node pool or a launch spec.
type livePool struct {
	// name is the one in its mark.
	name, cloudName string
	min, max        int
	machines        []string // by provider ID
	// leftovers are the notes and suspensions of a rollout.
	leftovers []string
}

const poolMark = "poolwright.dev/pool"

// notesIn returns the tags or labels that tell of an unfinished rollout.
func notesIn(tags map[string]string) (notes []string) {
	for _, key := range sortedKeys(tags) {
		for _, name := range []string{"rollout", "condemned", "hold"} {
			if strings.HasPrefix(key, "poolwright.dev/"+name) {
				notes = append(notes, "the note "+key)
			}
		}
	}
	return notes
}

type awsCloud struct {
	*awssim.Cloud
	box *harness.Sandbox
}

func startAWS(t *testing.T, beat time.Duration) cloud {
	box := harness.StartSandbox(t, awssim.Options{LaunchDelay: beat, TerminateDelay: beat, DeleteDelay: beat, NodegroupDelay: beat, SizeSyncDelay: beat})
	return awsCloud{box.Cloud, box}
}

func (c awsCloud) engine() *engine.Engine { return c.box.Engine }

func (c awsCloud) end(providerID string) bool {
	return c.EndInstance(providerID[strings.LastIndex(providerID, "/")+1:]) == nil
}

func (c awsCloud) busy() bool {
	return slices.ContainsFunc(c.Nodegroups(), func(n awssim.Nodegroup) bool { return strings.HasSuffix(n.Status, "ING") }) ||
		slices.ContainsFunc(c.Instances(), func(i awssim.Instance) bool { return i.State != awssim.InService })
}

func (c awsCloud) inventory() (pools []livePool, strays []string) {
	instances, nodegroups, used := c.Instances(), c.Nodegroups(), map[string]bool{}
	for _, g := range c.Groups() {
		p := livePool{name: g.Tags[poolMark], cloudName: g.Name, min: g.Min, max: g.Max, leftovers: notesIn(g.Tags)}
		used[g.TemplateID], used[g.Name] = true, true
		if i := slices.IndexFunc(nodegroups, func(n awssim.Nodegroup) bool { return n.Group == g.Name }); i >= 0 {
			n := nodegroups[i]
			p.name, p.leftovers, used[n.TemplateID] = n.Tags[poolMark], append(p.leftovers, notesIn(n.Tags)...), true
		}
		for _, i := range instances {
			if i.Group == g.Name {
				p.machines, p.leftovers = append(p.machines, i.ProviderID()), append(p.leftovers, notesIn(i.Tags)...)
			}
		}
		for _, process := range g.Suspended {
			// The one suspension that may outlast a rollout says so in a tag, and needs uneven zones.
			if process != "AZRebalance" || g.Tags["poolwright.dev/paused"] == "" || even(p.machines) {
				p.leftovers = append(p.leftovers, process+" suspended")
			}
		}
		pools = append(pools, p)
	}
	for _, n := range nodegroups {
		if !used[n.Group] {
			strays = append(strays, "the node group "+n.Name)
		}
	}
	for _, template := range c.Templates() {
		if !used[template.ID] {
			strays = append(strays, "the launch template "+template.Name)
		}
	}
	return pools, strays
}

// even reports whether machines are spread over the two private zones as AWS wants them.
func even(providerIDs []string) bool {
	skew := 2*strings.Count(strings.Join(providerIDs, " "), "us-east-1a") - len(providerIDs)
	return -1 <= skew && skew <= 1
}

type googleCloud struct {
	*gcpsim.Cloud
	box *harness.Google
}

func startGoogle(t *testing.T, beat time.Duration) cloud {
	box := harness.StartGoogle(t, gcpsim.Options{OperationDelay: beat, BootDelay: beat})
	box.Clients.Poll = poll
	return googleCloud{box.Cloud, box}
}

func (c googleCloud) engine() *engine.Engine { return c.box.Engine }

func (c googleCloud) end(providerID string) bool { return c.EndInstance(providerID) == nil }

func (c googleCloud) busy() bool {
	return slices.ContainsFunc(c.Pools(), func(p gcpsim.Pool) bool { return p.Status != "RUNNING" })
}

func (c googleCloud) inventory() (pools []livePool, strays []string) {
	instances := c.Instances()
	for _, stored := range c.Pools() {
		p := livePool{name: stored.Config.Labels[poolMark], cloudName: stored.Name, min: stored.Size, max: stored.Size, leftovers: notesIn(stored.Config.Labels)}
		if a := stored.Autoscaling; a != nil && a.Enabled {
			p.min, p.max = a.TotalMinNodeCount, a.TotalMaxNodeCount
		}
		for _, i := range instances {
			if i.Pool == stored.Name {
				p.machines = append(p.machines, i.ProviderID)
			}
		}
		pools = append(pools, p)
	}
	return pools, nil
}

type oceanCloud struct {
	*spotsim.Cloud
	box *harness.Ocean
}

func startOcean(t *testing.T, beat time.Duration) cloud {
	box := harness.StartOcean(t, spotsim.Options{LaunchDelay: beat, Patience: patience})
	return oceanCloud{box.Cloud, box}
}

func (c oceanCloud) engine() *engine.Engine { return c.box.Engine }

func (c oceanCloud) SetHook(hook sandbox.Hook) {
	c.Cloud.SetHook(hook)
	c.box.AWSCloud.SetHook(hook)
}

func (c oceanCloud) end(providerID string) bool { return c.EndInstance(providerID) == nil }

func (c oceanCloud) busy() bool {
	return slices.ContainsFunc(c.Rolls(), func(r spotsim.Roll) bool { return r.Status == spotsim.InProgress })
}

func (c oceanCloud) inventory() (pools []livePool, strays []string) {
	var specs []struct {
		ID, Name       string
		ResourceLimits struct{ MinInstanceCount, MaxInstanceCount int }
		Tags           []struct{ TagKey, TagValue string }
	}
	text, _ := json.Marshal(c.Specs()) // They were decoded from JSON.
	if err := json.Unmarshal(text, &specs); err != nil {
		return nil, []string{fmt.Sprint("launch specs that cannot be read: ", err)}
	}
	instances := c.Instances()
	for _, spec := range specs {
		tags := map[string]string{}
		for _, tag := range spec.Tags {
			tags[tag.TagKey] = tag.TagValue
		}
		limits := spec.ResourceLimits
		p := livePool{name: tags[poolMark], cloudName: spec.Name, min: limits.MinInstanceCount, max: limits.MaxInstanceCount, leftovers: notesIn(tags)}
		for _, i := range instances {
			if i.SpecID == spec.ID && !i.Detached {
				p.machines = append(p.machines, i.ProviderID)
			}
		}
		pools = append(pools, p)
	}
	return pools, nil
}
