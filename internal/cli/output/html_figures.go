package output

import (
	"strconv"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/poolwright/poolwright/internal/plan"
)

func (p planPage) figures(r plan.Resource) g.Node {
	assumed, cost := assumptionsOf(r), g.If(r.Cost != nil || !r.Machines.Empty(), costFact("Cost", r.Cost))
	return h.Div(h.Class("figures"), h.Dl(capacityFacts("Nodes", r.Capacity), cost),
		g.If(assumed != "", h.P(h.B(literal("Assumed:")), p.prose(" "+assumed))))
}

// totals is nil where text has none.
func (p planPage) totals() g.Node {
	if len(totalsOf(p.plan)) == 0 {
		return nil
	}
	var caveats g.Group
	leavesOut := func(title string, gaps []string) {
		caveats = append(caveats, g.If(len(gaps) > 0, h.P(h.B(literal(title+":")), p.prose(" "+strings.Join(gaps, "; ")))))
	}
	if c := p.plan.Capacity; c != nil {
		leavesOut("Total capacity", c.Assumptions)
	}
	if c := p.plan.Cost; c != nil {
		leavesOut("Total cost", c.Assumptions)
	}
	return h.Div(h.Class("figures"), h.Dl(capacityFacts("Total nodes", p.plan.Capacity), costFact("Total cost", p.plan.Cost)), caveats)
}

// fact is a value below its title, and lesser ones below that.
func fact(title string, values ...g.Node) g.Node {
	return h.Div(h.Dt(literal(title)), g.Map(values, func(value g.Node) g.Node { return g.If(value != nil, h.Dd(value)) }))
}

func capacityFacts(nodesTitle string, c *plan.Capacity) g.Node {
	return g.Group{fact(nodesTitle, amount(c, func(s plan.Size) string { return strconv.Itoa(s.Nodes) }, "")), sizeFacts(c)}
}

// amount is one measure of a capacity, before and after.
func amount(c *plan.Capacity, format func(plan.Size) string, unit string) g.Node {
	switch {
	case c == nil:
		return unknownValue()
	case c.After == nil:
		return spaced(literal(format(c.Before)+unit+" →"), unknownValue())
	default:
		return literal(fromTo(format(c.Before), format(*c.After)) + unit)
	}
}

// sizeFacts are the CPU and the memory.
func sizeFacts(c *plan.Capacity) g.Node {
	requested := func(share func(plan.Size) *float64) g.Node {
		if c == nil {
			return nil
		}
		after := plan.Size{Nodes: 1} // Some, of which nothing is known.
		if c.After != nil {
			after = *c.After
		}
		switch {
		case c.Before.Nodes+after.Nodes == 0:
			return nil
		case share(c.Before) == nil && share(after) == nil:
			return h.I(literal(requestsUnknown))
		}
		return literal(describeShares(share(c.Before), share(after), c.Before.Nodes, after.Nodes))
	}
	return g.Group{
		fact("CPU", amount(c, func(s plan.Size) string { return formatAmount(s.CPU) }, " cores"),
			requested(func(s plan.Size) *float64 { return s.CPURequested })),
		fact("Memory", amount(c, func(s plan.Size) string { return formatGiB(s.Memory) }, " GiB"),
			requested(func(s plan.Size) *float64 { return s.MemoryRequested })),
	}
}

func costFact(title string, c *plan.Cost) g.Node {
	if c == nil {
		return fact(title, unknownValue())
	}
	amounts, period := costParts(c)
	return fact(title, literal(amounts), literal(period))
}
