package output

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/plural"
)

// This file words capacity and cost.

// figure is one line, as in "Capacity: 6 → 4 nodes".
type figure struct{ label, text string }

// figuresOf returns a resource's. Priced says that some resource of its plan has a cost, so that the lack of one needs saying.
func figuresOf(r plan.Resource, priced bool) []figure {
	if r.Machines == nil || (r.Action == plan.None && !fillsUp(r)) {
		return nil
	}
	figures := []figure{{"Capacity", describeCapacity(r.Capacity)}}
	switch {
	case r.Cost != nil:
		figures = append(figures, figure{"Cost", describeCost(r.Cost)})
	case priced && !r.Machines.Empty():
		figures = append(figures, figure{"Cost", notKnown})
	}
	if assumed := assumptionsOf(r); assumed != "" {
		figures = append(figures, figure{"Assumed", assumed})
	}
	return figures
}

// assumptionsOf says what the figures of a resource that has machines rest on.
func assumptionsOf(r plan.Resource) string {
	assumed := r.Machines.Assumptions
	if r.Cost != nil {
		assumed = slices.Concat(assumed, r.Cost.Assumptions)
	}
	var distinct []string
	for _, assumption := range assumed {
		if !slices.Contains(distinct, assumption) {
			distinct = append(distinct, assumption)
		}
	}
	return strings.Join(distinct, "; ")
}

// fillsUp reports a resource that gets further nodes, or noticeably fuller ones. One that is unchanged does so for the pods of others.
func fillsUp(r plan.Resource) bool {
	if r.Capacity == nil || r.Capacity.After == nil {
		return false
	}
	const noticeable = 0.05
	rises := func(before, after *float64) bool {
		return before != nil && after != nil && *after-*before >= noticeable
	}
	before, after := r.Capacity.Before, r.Capacity.After
	return after.Nodes > before.Nodes || rises(before.CPURequested, after.CPURequested) || rises(before.MemoryRequested, after.MemoryRequested)
}

// totalsOf returns a plan's, unless it changes nothing or they would only repeat those of its one resource.
func totalsOf(p *plan.Plan) []figure {
	withNodes := len(p.LeftOut)
	for _, r := range p.Resources {
		if r.Machines != nil || r.Uncounted {
			withNodes++
		}
	}
	if !p.Pending() || withNodes < 2 {
		return nil
	}
	leavingOut := func(text string, gaps []string) string { return strings.Join(append([]string{text}, gaps...), "; ") }
	var figures []figure
	if p.Capacity != nil {
		figures = append(figures, figure{"Total capacity", leavingOut(describeCapacity(p.Capacity), p.Capacity.Assumptions)})
	}
	if p.Cost != nil {
		figures = append(figures, figure{"Total cost", leavingOut(describeCost(p.Cost), p.Cost.Assumptions)})
	}
	return figures
}

const notKnown = "not known"

func describeCapacity(c *plan.Capacity) string {
	if c == nil {
		return notKnown
	}
	before, after, suffix := c.Before, c.Before, " now; afterwards "+notKnown
	if c.After != nil {
		after, suffix = *c.After, ""
	}
	nodes := plural.Count(after.Nodes, "node")
	if before.Nodes != after.Nodes {
		nodes = fmt.Sprintf("%d → %s", before.Nodes, nodes)
	}
	if before.Nodes+after.Nodes == 0 {
		return nodes + suffix
	}
	shares := func(from, to *float64) string {
		if from == nil && to == nil {
			return ""
		}
		return " (" + describeShares(from, to, before.Nodes, after.Nodes) + ")"
	}
	return fmt.Sprintf("%s, %s CPU%s, %s GiB%s%s", nodes,
		fromTo(formatAmount(before.CPU), formatAmount(after.CPU)), shares(before.CPURequested, after.CPURequested),
		fromTo(formatGiB(before.Memory), formatGiB(after.Memory)),
		shares(before.MemoryRequested, after.MemoryRequested), suffix)
}

// describeShares leaves out the side that has no nodes, and so no share.
func describeShares(from, to *float64, nodesBefore, nodesAfter int) string {
	switch {
	case from == nil && nodesBefore == 0:
		from = to
	case to == nil && nodesAfter == 0:
		to = from
	}
	return fromTo(formatShare(from), formatShare(to)) + " requested"
}

func formatGiB(bytes int64) string { return formatAmount(float64(bytes) / (1 << 30)) }

func fromTo(before, after string) string {
	if before == after {
		return after
	}
	return before + " → " + after
}

// formatAmount keeps a tenth only where that is more than a thousandth of the whole.
func formatAmount(amount float64) string {
	if amount >= 100 {
		return strconv.FormatFloat(amount, 'f', 0, 64)
	}
	return strconv.FormatFloat(math.Round(amount*10)/10, 'f', -1, 64)
}

func formatShare(share *float64) string {
	if share == nil {
		return "unknown"
	}
	// A share is in tenths of a percent, which a float does not hold exactly.
	return fmt.Sprintf("%d%%", (int(math.Round(*share*1000))+5)/10)
}

func describeCost(c *plan.Cost) string {
	amounts, period := costParts(c)
	return amounts + " " + period
}

// costParts returns such as "10.00 → 12.50" and "USD a month (+2.50)".
func costParts(c *plan.Cost) (amounts, period string) {
	before, after := math.Round(c.Before*100), math.Round(c.After*100)
	period = c.Currency + " a month"
	if before != after {
		period += fmt.Sprintf(" (%+.2f)", (after-before)/100)
	}
	return fromTo(fmt.Sprintf("%.2f", before/100), fmt.Sprintf("%.2f", after/100)), period
}

func (s Stream) figureLines(figures []figure, indent string) []string {
	var lines []string
	for _, f := range figures {
		lines = append(lines, indent+s.Paint(Bold, f.label+":")+" "+Sanitize(f.text))
	}
	return lines
}

// figureBlocks returns one paragraph of Markdown, or none.
func figureBlocks(figures []figure) []string {
	if len(figures) == 0 {
		return nil
	}
	var lines []string
	for _, f := range figures {
		lines = append(lines, "**"+f.label+"**: "+literalText(f.text))
	}
	return []string{strings.Join(lines, "<br>")}
}
