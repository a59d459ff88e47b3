package awssim

import (
	"reflect"
	"slices"

	"github.com/poolwright/poolwright/internal/sandbox"
	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

type updateVersionInput struct {
	nodegroupRef
	launchRequest
	Force              bool
	ClientRequestToken string
}

func (r *region) updateNodegroupVersion(in updateVersionInput) (updateOutput, error) {
	return onceInEKS(r, in.ClientRequestToken, in, func() (out updateOutput, err error) {
		n, err := r.findIdle(in.nodegroupRef)
		if err != nil {
			return out, err
		}
		l, err := r.nextLaunch(n, in.launchRequest)
		if err != nil {
			return out, err
		}
		target := n.current
		if !reflect.DeepEqual(l, n.launches[target]) {
			if target, err = r.copyTemplate(n, l); err != nil {
				return out, err
			}
		}
		params := []updateParam{{"Version", l.Version}, {"ReleaseVersion", l.ReleaseVersion}}
		if t := l.LaunchTemplate; t != nil {
			params = append(params, updateParam{"LaunchTemplateName", t.Name}, updateParam{"LaunchTemplateVersion", t.Version})
		}
		roll := &roll{region: r, n: n, target: target, force: in.Force}
		return r.startUpdate(n, "VersionUpdate", params, r.onGroup(n, roll.step)), nil
	})
}

// roll replaces the machines that were not launched from the target version of
// EKS's template: it surges, cordons them all, then drains and ends them in batches.
type roll struct {
	*region
	n      *nodegroup
	target int
	force  bool

	steps       []step
	old         []*instance
	surge       int  // how far the group's sizes are still raised
	rebalancing bool // whether the group did so before the roll
	problem     *issue
}

func (o *roll) step(g *group) (bool, *issue) {
	if o.steps == nil {
		if problem := o.begin(g); problem != nil {
			return false, problem
		}
	}
	done, problem := runSteps(&o.steps)
	if problem != nil {
		o.problem, o.steps = problem, []step{o.cordon(false), func() (bool, *issue) { return true, o.undo(g) }}
		done, _ = runSteps(&o.steps)
	}
	if !done {
		return false, nil
	}
	if o.rebalancing {
		delete(g.suspended, "AZRebalance")
	}
	if o.problem == nil {
		o.n.adopt(o.target)
	}
	return o.problem == nil, o.problem
}

func (o *roll) use(g *group, number int) *issue {
	s := o.n.groupSettings(number)
	if err := o.update(g, groupSettings{LaunchTemplate: s.LaunchTemplate, MixedInstancesPolicy: s.MixedInstancesPolicy}); err != nil {
		return o.n.groupIssue("AutoScalingGroupInvalidConfiguration", err.Error())
	}
	return nil
}

func (o *roll) begin(g *group) *issue {
	if problem := o.use(g, o.target); problem != nil {
		return problem
	}
	// EKS keeps the zones even itself, so no machine leaves undrained meanwhile.
	o.rebalancing, g.suspended["AZRebalance"] = !g.suspended["AZRebalance"], true
	o.old = sim.Keep(g.active(), func(i *instance) bool { return i.TemplateVersion != o.target })
	size := o.n.UpdateConfig.batch(*g.DesiredCapacity)
	if o.n.UpdateConfig.Strategy != "MINIMAL" {
		o.raise(g, min(max(size, 2*len(o.zones(g))), len(o.old)))
	}
	o.steps = []step{o.joined(o.n, o.target), o.cordon(true)}
	left := len(o.old)
	for batch := range slices.Chunk(o.old, size) {
		left -= len(batch)
		o.steps = append(o.steps, o.drain(batch), o.retire(g, batch, left), o.joined(o.n, o.target))
	}
	return nil
}

func (o *roll) raise(g *group, by int) {
	o.surge += by
	g.MaxSize, g.DesiredCapacity = new(max(*g.MaxSize+by, *g.MinSize)), new(max(*g.DesiredCapacity+by, *g.MinSize))
}

// retire ends a batch. The surge has already replaced the last machines to go.
func (o *roll) retire(g *group, batch []*instance, left int) step {
	return func() (bool, *issue) {
		for _, i := range sim.Keep(batch, (*instance).active) {
			o.end(i, CauseVersionUpdate)
		}
		o.raise(g, min(left-o.surge, 0))
		return true, nil
	}
}

// undo returns the group to its template and sizes, at the cost of its newest machines.
func (o *roll) undo(g *group) *issue {
	o.raise(g, -o.surge)
	for _, i := range slices.Backward(g.active()) {
		if i.TemplateVersion == o.target && (i.Image == BrokenImage || len(g.active()) > *g.DesiredCapacity) {
			o.end(i, CauseScaleIn)
		}
	}
	problem := o.use(g, o.n.current)
	o.scale(g)
	return problem
}

func providerIDs(instances []*instance) []string {
	return sim.Map(sim.Keep(instances, (*instance).active), (*instance).ProviderID)
}

func instanceIDs(instances []*instance) []string {
	return sim.Map(instances, func(i *instance) string { return i.ID })
}

func (o *roll) cordon(cordoned bool) step {
	ask := o.asker()
	return func() (bool, *issue) {
		ids := providerIDs(o.old)
		return ask(func(nodes sandbox.Nodes) bool {
			for _, id := range ids {
				nodes.Cordon(id, cordoned)
			}
			return true
		}), nil
	}
}

// drain honours budgets until patience runs out. Then it fails, or forces.
func (o *roll) drain(batch []*instance) step {
	ask, overdue, lastTry := o.asker(), o.timer(o.options.Patience), o.asker()
	left := 0 // Written by errands, and read only once the last of them is done.
	return func() (bool, *issue) {
		ids, late := providerIDs(batch), overdue()
		evict := func(nodes sandbox.Nodes) bool {
			left = 0
			for _, id := range ids {
				left += nodes.Evict(id, late && o.force)
			}
			return left == 0 || late
		}
		switch {
		case !late:
			return ask(evict), nil
		case !lastTry(evict):
			return false, nil
		case left > 0 && !o.force:
			return false, &issue{"PodEvictionFailure", "Reached max retries while trying to evict pods from nodes in node group " + o.n.NodegroupName, instanceIDs(batch)}
		}
		return true, nil
	}
}

// joined waits until a group has its size, and the machines of one version of
// its template are Ready. What is sure to fail does so without the wait.
func (r *region) joined(n *nodegroup, number int) step {
	ask, overdue, lastTry := r.asker(), r.timer(r.options.Patience), r.asker()
	ready := true // Written by errands, and read only once the last of them is done.
	return r.onGroup(n, func(g *group) (bool, *issue) {
		r.scale(g)
		fresh, late := sim.Keep(g.active(), func(i *instance) bool { return i.TemplateVersion == number }), overdue()
		failure := &issue{"NodeCreationFailure", "Instances failed to join the kubernetes cluster", instanceIDs(fresh)}
		ids := providerIDs(fresh)
		check := func(nodes sandbox.Nodes) bool {
			ready = len(sim.Keep(ids, nodes.Ready)) == len(ids)
			return ready || late
		}
		switch problem := n.launchIssue(g); {
		case problem != nil:
			return false, problem
		case slices.ContainsFunc(fresh, func(i *instance) bool { return i.State == Pending }):
			return false, nil
		case slices.ContainsFunc(fresh, func(i *instance) bool { return i.Image == BrokenImage }):
			return false, failure
		case !late:
			return ask(check), nil
		case !lastTry(check):
			return false, nil
		case !ready:
			return false, failure
		}
		return true, nil
	})
}
