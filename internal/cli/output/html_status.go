package output

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/plural"
	"github.com/poolwright/poolwright/internal/status"
)

// statusPage is a status on its way to HTML.
type statusPage struct {
	Stream
	status *status.Status
	// groups has those of each of the status's clusters.
	groups [][]nodeGroup
	// groupCount and nodeCount are how many the whole page draws.
	groupCount, nodeCount int
}

// nodeGroup is a pool, or a group that no document names.
type nodeGroup struct {
	id string
	// title tells it from those of other clusters, and name from those of its own.
	title, name string
	// about is a pool's place, or another group's manager.
	about string
	// pool is nil for a group that no document names.
	pool *status.Pool
	// ready is nil if the cluster could not be asked. wanted is how many nodes should be Ready.
	ready  *int
	wanted int
	status.Inventory
}

func clusterID(index int) string { return "cluster-" + strconv.Itoa(index+1) }

const dependenciesID = "dependencies"

func nodeGroupsOf(index int, c *status.Cluster) (groups []nodeGroup) {
	for _, pool := range c.Pools {
		groups = append(groups, nodeGroup{
			name: pool.Name, about: fmt.Sprintf("(%s, %s)", pool.Backend, locationOf(pool)), pool: pool,
			ready: pool.Ready, wanted: max(pool.Desired, pool.Running), Inventory: pool.Inventory,
		})
	}
	for _, group := range c.Groups {
		groups = append(groups, nodeGroup{
			name: group.Name, about: "(" + cmp.Or(managerOf(c, group), "manager "+notKnown) + ")",
			ready: &group.Ready, wanted: group.Machines, Inventory: group.Inventory,
		})
	}
	for i := range groups {
		groups[i].id, groups[i].title = clusterID(index)+"-group-"+strconv.Itoa(i+1), c.Name+"/"+groups[i].name
	}
	return groups
}

func (s Stream) htmlStatus(found *status.Status) error {
	p := statusPage{Stream: s, status: found}
	for i, c := range found.Clusters {
		p.groups = append(p.groups, nodeGroupsOf(i, c))
		for _, group := range p.groups[i] {
			p.groupCount++
			p.nodeCount += len(group.Nodes)
		}
	}
	var sections g.Group
	for i := range found.Clusters {
		sections = append(sections, p.cluster(i))
	}
	v, alerts := p.verdict()
	// A page is kept and passed on, so it says when it held.
	when := h.P(h.Class("aside"), literal(time.Now().UTC().Format("Read on 2006-01-02 at 15:04 UTC.")))
	return s.printPage(v.words+" · Poolwright status",
		banner("status", v, literal(statusSummary(found)), list("alerts", alerts), when),
		h.Main(sections, dependencyCards(found.Dependencies)))
}

func (p statusPage) cluster(i int) g.Node {
	c, groups := p.status.Clusters[i], p.groups[i]
	// The verdict has these too. Here they explain what the cards lack.
	var gaps []g.Node
	for _, gap := range gapsOf(c) {
		gaps = append(gaps, alert(gap.tone, gap.sign, p.prose(capitalize(gap.detail))))
	}
	return h.Section(h.ID(clusterID(i)), g.If(p.groupCount > longFrom, h.Class("long")),
		h.H2(spaced(h.Span(literal(clusterTitle(c))), h.Small(literal("control plane "+cmp.Or(c.Version, notKnown))))),
		list("alerts gaps", gaps),
		g.If(len(groups) == 0, h.P(literal(noNodeGroups))),
		g.If(len(groups) >= indexFrom, list("index card", g.Map(groups, groupIndexRow))),
		g.Map(groups, p.groupCard))
}

func groupIndexRow(group nodeGroup) g.Node {
	load := g.Iff(group.Capacity != nil && group.Capacity.CPURequested != nil && group.Capacity.MemoryRequested != nil, func() g.Node {
		return usageBars(usage{true, *group.Capacity.CPURequested, *group.Capacity.MemoryRequested})
	})
	return h.Li(spaced(
		h.Div(spaced(link(group.id, literal(group.name)), g.If(group.exists(), h.Small(literal(plural.Count(group.Machines, "machine")))))),
		h.Div(load), h.Div(groupTags(group))))
}

func (n nodeGroup) exists() bool { return n.pool == nil || n.pool.Exists }

// state is empty for a group that no document names.
func (n nodeGroup) state() string {
	if n.pool == nil {
		return ""
	}
	_, state := stateOf(n.pool.Exists, n.pool.Rollout, n.pool.Action)
	return state
}

func groupTags(group nodeGroup) g.Node {
	var tags []g.Node
	for _, trouble := range troublesOf(group) {
		tags = append(tags, tag(trouble.tone, trouble.tag))
	}
	if group.state() == upToDate {
		tags = append(tags, tag(toneGood, upToDate))
	}
	return spaced(tags...)
}

func (p statusPage) groupCard(group nodeGroup) g.Node {
	card := g.Group{h.ID(group.id), h.Class("card"),
		h.Header(h.H3(spaced(literal(group.name), h.Small(literal(group.about)))), h.P(groupTags(group)))}
	if !group.exists() {
		return h.Article(card)
	}
	var size *plan.Capacity
	if group.Capacity != nil {
		size = &plan.Capacity{Before: *group.Capacity, After: group.Capacity}
	}
	return h.Article(card,
		g.Iff(group.pool != nil && group.pool.Rollout != "", func() g.Node {
			return h.P(h.B(literal("Rollout: ")), literal(group.pool.Rollout))
		}),
		h.Div(h.Class("figures"), h.Dl(readyFact(group), sizeFacts(size), spotFact(group.Inventory))),
		inventoryFacts(group),
		nodeChart(p.nodeCount, runningSide("", group.Nodes)))
}

func readyFact(group nodeGroup) g.Node {
	ready := unknownValue()
	if group.ready != nil {
		ready = literal(fmt.Sprintf("%d of %d", *group.ready, group.wanted))
	}
	pool := group.pool
	if pool == nil {
		return fact("Ready nodes", ready)
	}
	return fact("Ready nodes", ready, literal(fmt.Sprintf("%d running, %d outdated", pool.Running, pool.Outdated)),
		literal(fmt.Sprintf("%d desired, size %d-%d", pool.Desired, pool.Min, pool.Max)))
}

func spotFact(in status.Inventory) g.Node {
	switch {
	case in.Machines == 0:
		return nil
	case in.Spot == nil:
		return fact("Spot", unknownValue())
	}
	return fact("Spot", literal(percent(float64(*in.Spot)/float64(in.Machines))),
		literal(fmt.Sprintf("%d of %s", *in.Spot, plural.Count(in.Machines, "machine"))))
}

// inventoryFacts says what a group's machines run.
func inventoryFacts(group nodeGroup) g.Node {
	var launches, taints []g.Node
	if pool := group.pool; pool != nil {
		taints = g.Map(taintsOf(pool), literal)
		if pool.LaunchesAnother() {
			launches = []g.Node{spaced(literal("→ "+pool.Launches.Label()), h.Small(literal("for new machines; "+ageOf(*pool.Launches))))}
		}
	}
	kubelets := countedValues(group.Machines, group.Kubelets, func(k status.Kubelet) (string, int, string) {
		return k.Version, k.Count, describeSkew(k)
	})
	images := countedValues(group.Machines, group.Images, func(i status.ImageCount) (string, int, string) {
		return i.Label(), i.Count, ageOf(i.Image)
	})
	var facts g.Group
	for _, f := range []struct {
		title  string
		values []g.Node
	}{
		{"Kubelet", kubelets}, {"Image", append(images, launches...)},
		{"Machines", g.Map(machineTypeCells(group.Inventory, notKnown), literal)}, {"Taints", taints},
	} {
		if len(f.values) > 0 {
			facts = append(facts, fact(f.title, f.values...))
		}
	}
	return g.If(len(facts) > 0, h.Dl(h.Class("inventory"), facts))
}

// countedValues lists what some machines run, each with a remark, and then counts those of which it is not known.
func countedValues[T any](machines int, items []T, describe func(T) (value string, count int, remark string)) (values []g.Node) {
	rest := machines
	for _, item := range items {
		value, count, remark := describe(item)
		values, rest = append(values, spaced(literal(counted(value, count, machines)), h.Small(literal(remark)))), rest-count
	}
	if rest > 0 {
		values = append(values, h.I(literal(counted(notKnown, rest, machines))))
	}
	return values
}

func ageOf(image status.Image) string {
	if image.AgeDays == nil {
		return "age " + notKnown
	}
	return plural.Count(*image.AgeDays, "day") + " old"
}

func describeSkew(k status.Kubelet) string {
	switch {
	case k.MinorsBehind == nil:
		return "skew " + notKnown
	case *k.MinorsBehind == 0:
		return "no skew"
	case *k.MinorsBehind < 0:
		return plural.Count(-*k.MinorsBehind, "minor version") + " ahead"
	default:
		return plural.Count(*k.MinorsBehind, "minor version") + " behind"
	}
}

func dependencyCards(dependencies []status.Dependency) g.Node {
	return g.If(len(dependencies) > 0, h.Section(h.ID(dependenciesID), h.H2(literal("Other resources")),
		g.Map(dependencies, func(d status.Dependency) g.Node {
			style, state := stateOf(d.Exists, "", d.Action)
			return h.Article(h.Class("card"),
				h.Header(h.H3(spaced(h.Small(literal(d.Kind)), literal(d.Name))), h.P(tag(toneOf(style), state))),
				g.If(d.Exists, h.Dl(h.Class("inventory"),
					fact("Created", literal(d.CreationTimestamp)), fact("Link", literal(d.SelfLink)))))
		})))
}
