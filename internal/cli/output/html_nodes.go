package output

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/plural"
)

const (
	// Nodes get a row each in a pool of up to rowsInPool, on a page of up to rowsInPage. Otherwise they get a column each in a strip,
	// which takes a few elements however many they are.
	rowsInPool, rowsInPage = 12, 400
	// A strip has room for at least fewestColumns, and leaves gaps between up to gappedColumns.
	fewestColumns, gappedColumns = 30, 100
	// A strip is two bands, CPU above memory. Its unit is a column across, and one per cent down.
	bandHeight, bandGap = 100, 12

	requestsUnknown = "requests " + notKnown
)

// side is a pool's nodes at one time.
type side struct {
	// title is empty in a status, which has only the present.
	title string
	nodes []drawnNode
	// unknown says that the nodes could not be worked out.
	unknown bool
}

// fate is what a change does with a node. They are drawn in this order.
type fate int

const (
	fateStays fate = iota
	fateGoes
	fateNew
)

var fates = [...]struct {
	class, ofOne, ofMany string
	tone                 tone
}{
	fateStays: {"stays", "", "", toneNeutral},
	fateGoes:  {"goes", "goes", "go", toneDanger},
	fateNew:   {"new", "new", "new", toneGood},
}

// drawnNode is a node as a page shows it.
type drawnNode struct {
	name, zone, machine string
	fate                fate
	usage
}

// sideOf sorts nodes by their fate, and then the fullest first.
func sideOf(title string, nodes []plan.Node, fateOf func(plan.Node) fate) side {
	s := side{title: title}
	for _, n := range nodes {
		drawn := drawnNode{n.Name, cmp.Or(n.Zone, "unknown zone"), cmp.Or(n.MachineType, "unknown type"), fateOf(n), usageOf(n)}
		if n.Spot {
			drawn.machine += ", Spot"
		}
		if drawn.fate == fateNew {
			drawn.name = "to be launched"
		}
		drawn.name = cmp.Or(drawn.name, "unknown name")
		s.nodes = append(s.nodes, drawn)
	}
	slices.SortStableFunc(s.nodes, func(a, b drawnNode) int {
		return cmp.Or(cmp.Compare(a.fate, b.fate), cmp.Compare(b.cpu, a.cpu), cmp.Compare(b.memory, a.memory), cmp.Compare(a.name, b.name))
	})
	return s
}

func runningSide(title string, nodes []plan.Node) side {
	return sideOf(title, nodes, func(n plan.Node) fate {
		if n.Removed {
			return fateGoes
		}
		return fateStays
	})
}

// afterSide takes a node for new if it has no name, unless it is like one that has none now and stays.
func afterSide(m *plan.Machines) side {
	type likeness struct {
		zone, machineType string
		spot              bool
	}
	staying := map[likeness]int{}
	for _, n := range m.Before {
		if n.Name == "" && !n.Removed {
			staying[likeness{n.Zone, n.MachineType, n.Spot}]++
		}
	}
	s := sideOf("After", m.After, func(n plan.Node) fate {
		like := likeness{n.Zone, n.MachineType, n.Spot}
		switch {
		case n.Name != "":
		case staying[like] > 0:
			staying[like]--
		default:
			return fateNew
		}
		return fateStays
	})
	s.unknown = !m.AfterKnown
	return s
}

func (s side) in(zone string) []drawnNode {
	return slices.DeleteFunc(slices.Clone(s.nodes), func(n drawnNode) bool { return n.zone != zone })
}

// usage is the shares of a node that pods request, where 1 is all.
type usage struct {
	known       bool
	cpu, memory float64
}

func usageOf(n plan.Node) usage {
	if n.Requested == nil || n.Allocatable.MilliCPU <= 0 || n.Allocatable.Memory <= 0 {
		return usage{}
	}
	part, whole := n.Requested, n.Allocatable
	return usage{true, float64(part.MilliCPU) / float64(whole.MilliCPU), float64(part.Memory) / float64(whole.Memory)}
}

// barLength is in per cent. A bar stops at full, and shows that something is requested however little it is.
func barLength(share float64) int {
	if share <= 0 {
		return 0
	}
	return min(max(int(math.Round(share*100)), 1), 100)
}

// nodeChart draws a pool's nodes by zone, with the sides next to each other. pageNodes is how many the whole page draws.
func nodeChart(pageNodes int, sides ...side) g.Node {
	var zones []string
	asRows, columns := pageNodes <= rowsInPage, fewestColumns
	for _, s := range sides {
		asRows = asRows && len(s.nodes) <= rowsInPool
		for _, same := range groupBy(s.nodes, stripOf) {
			zones, columns = append(zones, same[0].zone), max(columns, len(same))
		}
	}
	if len(zones) == 0 {
		return nil
	}
	slices.Sort(zones)
	zones = slices.Compact(zones)
	draw := func(s side, zone string) g.Node {
		nodes := s.in(zone)
		count := literal(plural.Count(len(nodes), "node"))
		if s.unknown {
			count = unknownValue()
		}
		title := h.P(h.Class("side"), spaced(g.If(s.title != "", h.B(literal(s.title))), count))
		if asRows {
			return h.Div(title, list("rows", g.Map(nodes, nodeRow)))
		}
		return h.Div(title, strips(nodes, columns))
	}
	return h.Div(h.Class("nodes"),
		h.H4(literal("Nodes by zone")),
		h.P(h.Class("legend"), literal("Bars show what pods request."), g.If(!asRows, literal(" Each column is a node."))),
		g.Map(zones, func(zone string) g.Node {
			return h.Div(h.Class("zone"), h.H5(literal(zone)), g.Map(sides, func(s side) g.Node { return draw(s, zone) }))
		}),
		g.Iff(!asRows, func() g.Node { return nodeList(zones, sides) }))
}

func nodeRow(n drawnNode) g.Node {
	look := fates[n.fate]
	return h.Li(h.Class(look.class), spaced(
		h.Div(spaced(literal(n.name), h.Small(spaced(g.If(look.ofOne != "", tag(look.tone, look.ofOne)), literal(n.machine))))),
		usageBars(n.usage)))
}

func usageBars(u usage) g.Node {
	if !u.known {
		return h.Div(h.Class("bars"), h.I(literal(requestsUnknown)))
	}
	return h.Div(h.Class("bars"), spaced(shareBar("CPU", "cpu", u.cpu), shareBar("Memory", "memory", u.memory)))
}

func shareBar(label, class string, share float64) g.Node {
	return spaced(h.Span(literal(label)),
		h.SVG(h.Aria("hidden", "true"), g.El("rect", h.Class(class), h.Width(strconv.Itoa(barLength(share))+"%"), h.Height("100%"))),
		h.Span(literal(formatPercent(share))))
}

// stripKey is what the nodes of one strip share.
type stripKey struct {
	zone  string
	fate  fate
	known bool
}

func stripOf(n drawnNode) stripKey { return stripKey{n.zone, n.fate, n.known} }

// strips only counts the nodes whose requests are unknown, since a strip would show them as empty.
func strips(nodes []drawnNode, columns int) g.Node {
	return g.Map(groupBy(nodes, stripOf), func(same []drawnNode) g.Node {
		look, number := fates[same[0].fate], strconv.Itoa(len(same))
		var count g.Node
		switch {
		case look.ofOne == "" && len(same) == len(nodes): // The side's title has this count.
		case look.ofOne == "":
			count = literal(plural.Count(len(same), "node") + ":")
		case len(same) == 1:
			count = tag(look.tone, number+" "+look.ofOne)
		default:
			count = tag(look.tone, number+" "+look.ofMany)
		}
		return h.Div(h.Class("strip "+look.class), h.P(spaced(count, literal(describeUsage(same...)))),
			g.If(same[0].known, strip(same, columns)))
	})
}

// formatPercent never rounds some to none.
func formatPercent(share float64) string {
	if share > 0 {
		share = max(share, 0.01)
	}
	return formatShare(&share)
}

func cpuShare(n drawnNode) float64    { return n.cpu }
func memoryShare(n drawnNode) float64 { return n.memory }

// describeUsage says in words what the bars of some nodes show. Their requests are all known, or all unknown.
func describeUsage(nodes ...drawnNode) string {
	if !nodes[0].known {
		return requestsUnknown
	}
	span := func(share func(drawnNode) float64) string {
		least, most := math.Inf(1), math.Inf(-1)
		for _, n := range nodes {
			least, most = min(least, share(n)), max(most, share(n))
		}
		return strings.Join(slices.Compact([]string{formatPercent(least), formatPercent(most)}), " to ")
	}
	return "CPU " + span(cpuShare) + ", memory " + span(memoryShare)
}

func strip(nodes []drawnNode, columns int) g.Node {
	width := "1"
	if columns <= gappedColumns {
		width = ".8"
	}
	band := func(class string, foot int, share func(drawnNode) float64) g.Node {
		var path strings.Builder
		for i, n := range nodes {
			fmt.Fprintf(&path, "M%d %dh%sv-%dh-%[3]s", i, foot, width, barLength(share(n)))
		}
		return g.El("path", h.Class(class), g.Attr("d", path.String()))
	}
	const height = 2*bandHeight + bandGap
	full := func(drawnNode) float64 { return 1 }
	return h.SVG(h.Aria("hidden", "true"), g.Attr("viewBox", fmt.Sprintf("0 0 %d %d", columns, height)),
		g.Attr("preserveAspectRatio", "none"),
		band("track", bandHeight, full), band("cpu", bandHeight, cpuShare),
		band("track", height, full), band("memory", height, memoryShare))
}

// nodeList names the nodes of the strips. Each side is one block of text, which costs a browser next to nothing while it is folded.
func nodeList(zones []string, sides []side) g.Node {
	return h.Details(h.Summary(literal("Each node by name")), g.Map(sides, func(s side) g.Node {
		var lines g.Group
		for _, zone := range zones {
			for _, n := range s.in(zone) {
				line := fmt.Sprintf("%s: %s, %s, %s", n.name, zone, n.machine, describeUsage(n))
				if n.fate == fateGoes {
					line += ", " + fates[fateGoes].ofOne
				}
				lines = append(lines, literal(line), g.Text("\n"))
			}
		}
		return g.If(len(lines) > 0, g.Group{g.If(s.title != "", h.H5(literal(s.title))), h.Pre(lines)})
	}))
}
