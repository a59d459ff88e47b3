package soak

import (
	"context"
	"math/rand/v2"
	"path"
	"slices"

	"github.com/poolwright/poolwright/internal/engine"
)

// edit is something that a user does to a pool. Make reports whether it
// happened: a command may finish, or fail, before it can be abandoned.
type edit struct {
	name string
	make func(*run, *pool) bool
}

func (e edit) row() string { return "edit: " + e.name }

func editsOf(b *backend) []edit {
	edits := []edit{
		{"live field", always((*run).editLive)},
		{"roll field", replacingAll(func(r *run, p *pool) { r.changeOneOf(p, p.backend.roll...) })},
		{"replace field", replacingAll(func(r *run, p *pool) { r.changeOneOf(p, p.backend.replace...) })},
		{"successor", always((*run).rollBySuccessor)},
		{"rename", replacingAll((*run).rename)},
		{"several at once", replacingAll((*run).changeSeveral)},
		{"grow", always(func(r *run, p *pool) { r.grow(p); r.applyKeeping(p) })},
		{"shrink", always((*run).shrinkAndApply)},
		{"roll", always((*run).rollAll)},
		{"roll one node", always((*run).rollOne)},
		{"no-roll", always((*run).deferRoll)},
		{"abort", (*run).abort},
		{"change of mind", (*run).changeMind},
		{"add and destroy", always(func(r *run, _ *pool) { r.destroy(r.removablePool()) })},
		{"add and prune", always((*run).prune)},
		{"bad image", (*run).badImage},
		{"unhealthy pods", always((*run).rollUnhealthy)},
		{"stop after canary", (*run).stopAfterCanary},
	}
	if b != asg {
		edits = append(edits, edit{"the cloud's roll", always((*run).rollNatively)})
	}
	if b == eks {
		edits = append(edits, edit{"move from asg", always((*run).move)})
	}
	return edits
}

// editsPerRun is how many edits a run makes.
const editsPerRun = 5

// editsFor returns a seed's edits. A backend's runs among each 16 seeds take turns
// from one shuffled list, so that together they make every edit.
func editsFor(b *backend, seed uint64) []edit {
	edits := editsOf(b)
	rand.New(rand.NewPCG((seed-1)/quickRuns, (seed-1)%uint64(len(backends)))).Shuffle(len(edits), func(i, j int) {
		edits[i], edits[j] = edits[j], edits[i]
	})
	first := int((seed-1)%quickRuns) / len(backends) * editsPerRun
	return slices.Concat(edits, edits)[first : first+editsPerRun]
}

func always(do func(*run, *pool)) func(*run, *pool) bool {
	return func(r *run, p *pool) bool {
		do(r, p)
		return true
	}
}

// replacingAll applies a change to the file that must replace every machine.
func replacingAll(change func(*run, *pool)) func(*run, *pool) bool {
	return always(func(r *run, p *pool) {
		old := r.machinesOf(p)
		change(r, p)
		r.apply(engine.Request{})
		r.want(r.notReplaced(old), r.wrongCount(p, len(old)))
	})
}

// applyKeeping applies a change to the file that must end no machine.
func (r *run) applyKeeping(p *pool) {
	old := r.machinesOf(p)
	r.apply(engine.Request{})
	r.want(r.notKept(old), r.wrongCount(p, len(old)))
}

// changeOneOf gives one of some fields another value.
func (r *run) changeOneOf(p *pool, fields ...field) {
	f := pick(r.random, fields...)
	p.values[f.format] = pick(r.random,
		slices.DeleteFunc(slices.Clone(f.values), func(v string) bool { return v == p.values[f.format] })...)
}

// add creates a pool with random settings.
func (r *run) add(b *backend) *pool {
	p := &pool{name: r.newName(), backend: b, place: r.place, values: map[string]string{}}
	if b != r.backend {
		p.place = b.places[0]
	}
	for _, f := range p.fields() {
		p.values[f.format] = pick(r.random, f.values...)
	}
	p.min = 2 + r.random.IntN(2)*p.place.step
	p.max = p.min + r.random.IntN(2)*2
	r.pools = append(r.pools, p)
	r.apply(engine.Request{})
	r.want(r.wrongCount(p, 0))
	return p
}

// removablePool returns a pool that runs pods which another could take.
func (r *run) removablePool() *pool {
	if len(r.pools) == 1 {
		r.add(r.backend)
		r.deploy()
	}
	return pick(r.random, r.pools...)
}

func (r *run) prune(*pool) {
	gone := r.removablePool()
	r.pools = slices.DeleteFunc(r.pools, func(p *pool) bool { return p == gone })
	r.apply(engine.Request{Prune: true})
}

func (r *run) editLive(p *pool) {
	r.changeOneOf(p, p.backend.live...)
	r.applyKeeping(p)
}

func (r *run) rollBySuccessor(p *pool) {
	before, _ := r.cloud.inventory()
	p.values[strategy] = "successor"
	replacingAll(func(r *run, p *pool) { r.changeOneOf(p, p.backend.roll...) })(r, p)
	delete(p.values, strategy)
	after, _ := r.cloud.inventory()
	if slices.EqualFunc(before, after, func(a, b livePool) bool { return a.cloudName == b.cloudName }) {
		r.t.Fatalf("%s got no successor", p.name)
	}
}

func (r *run) rename(p *pool) {
	p.values[replaces], p.name = "name: "+p.name, r.newName()
}

func (r *run) move(*pool) {
	p := r.add(asg)
	r.deploy()
	replacingAll(func(r *run, p *pool) {
		p.backend, p.place, p.values = eks, r.place, map[string]string{
			replaces: "backend: asg", machineType: p.values[machineType], disk.format: p.values[disk.format],
			eksImage.format: eksImage.values[0],
		}
	})(r, p)
}

func (r *run) changeSeveral(p *pool) {
	r.changeOneOf(p, p.backend.live...)
	r.changeOneOf(p, slices.Concat(p.backend.roll, p.backend.replace)...)
	if !r.shrink(p) {
		r.grow(p)
	}
}

// count returns a pool's size, rounded down to one that its zones allow.
func (r *run) count(p *pool) int { return len(r.machinesOf(p)) / p.place.step * p.place.step }

func (r *run) grow(p *pool) {
	p.min = r.count(p) + max(1+r.random.IntN(2), p.place.step)
	p.max = p.min + r.random.IntN(2)*2
}

// shrink reports whether the pool was large enough. Two nodes stay, for the volumes in two zones.
func (r *run) shrink(p *pool) bool {
	by, ranged := max(1+r.random.IntN(2), p.place.step), r.random.IntN(2) == 0
	if r.count(p) <= 2 {
		return false
	}
	p.max = max(r.count(p)-by, 2)
	if ranged {
		p.min = 2
	} else {
		p.min = p.max
	}
	return true
}

func (r *run) shrinkAndApply(p *pool) {
	for !r.shrink(p) {
		r.grow(p)
		r.applyKeeping(p)
		r.deploy()
	}
	old := r.machinesOf(p)
	r.apply(engine.Request{})
	r.want(r.wrongCount(p, len(old)))
}

func (r *run) rollAll(p *pool) {
	old := r.machinesOf(p)
	r.apply(engine.Request{Roll: true, Only: []string{p.name}})
	r.want(r.notReplaced(old), r.wrongCount(p, len(old)))
}

func (r *run) rollOne(p *pool) {
	old := r.machinesOf(p)
	i := r.random.IntN(60) % len(old)
	roll := r.applying(engine.Request{Roll: true, Nodes: []string{path.Base(old[i])}}, p)
	r.retry(func(ctx context.Context) error {
		// Once the node has gone, there is none to name.
		if len(r.survivors(old[i:i+1])) == 0 {
			return r.applying(engine.Request{}, r.pools...)(ctx)
		}
		return roll(ctx)
	})
	r.verify(r.request(engine.Request{}, p))
	r.want(r.notReplaced(old[i:i+1]), r.wrongCount(p, len(old)))
	// If the soak ended it first, the cloud replaced it too, and any node may be the one too many.
	if !slices.Contains(r.endedBySoak(), old[i]) {
		r.want(r.notKept(slices.Concat(old[:i], old[i+1:])))
	}
	// On EKS, a machine that replaces a lost one in another pool has its template's tags, until an apply of that pool.
	if len(r.endedBySoak()) > 0 {
		r.apply(engine.Request{})
	}
	r.want(r.pending(r.request(engine.Request{}, r.pools...)))
}

func (r *run) deferRoll(p *pool) {
	replacingAll(func(r *run, p *pool) {
		old := r.machinesOf(p)
		r.changeOneOf(p, p.backend.roll...)
		r.retry(r.applying(engine.Request{NoRoll: true}, r.pools...))
		r.want(r.notKept(old))
	})(r, p)
}

// abort gives up a rollout of our own, and then applies the new file or the old.
func (r *run) abort(p *pool) bool {
	before, flags := p.clone(), engine.Request{}
	choice := r.random.IntN(4)
	switch {
	case choice == 0 && r.shrink(p):
	case choice == 1:
		r.changeOneOf(p, p.backend.roll...)
	case choice == 2:
		r.changeOneOf(p, p.backend.replace...)
	default:
		flags = engine.Request{Roll: true, Only: []string{p.name}}
	}
	apply := r.applying(flags, r.pools...)
	for range faultyTries {
		if !r.abandon(apply, true) || len(r.leftovers()) > 0 {
			break
		}
	}
	unfinished := len(r.leftovers()) > 0

	r.logf("abort")
	r.retry(func(ctx context.Context) error {
		_, err := r.engine.Abort(ctx, r.request(engine.Request{}, r.pools...))
		return err
	})
	r.want(r.harm(), r.leftovers())
	if r.random.IntN(2) == 0 {
		*p = *before
	}
	r.apply(engine.Request{})
	return unfinished
}

// changeMind leaves an apply unfinished, and applies the old file or a third one.
func (r *run) changeMind(p *pool) bool {
	before := p.clone()
	r.changeSeveral(p)
	abandoned := r.abandon(r.applying(engine.Request{}, r.pools...), false)
	if r.random.IntN(2) == 0 {
		*p = *before
	} else {
		r.changeOneOf(p, p.fields()...)
	}
	r.apply(engine.Request{})
	return abandoned
}
