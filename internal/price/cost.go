package price

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/plural"
)

// Price sets the cost of each resource that has machines, and the total. It returns notes that say why some have none.
func (p *Pricer) Price(made *plan.Plan, accountOf func(plan.Resource) Account) (notes []string) {
	needed := Nodes{}
	for _, r := range made.Resources {
		if m := r.Machines; m != nil && m.AfterKnown {
			needed[accountOf(r)] = append(append(needed[accountOf(r)], m.Before...), m.After...)
		}
	}
	for _, r := range p.ask(needed) {
		r.await(p.running, p.options.Wait)
	}

	var gaps []gap
	var all caveats
	for i := range made.Resources {
		r := &made.Resources[i]
		if r.Uncounted {
			gaps = append(gaps, gap{subjectOf(r), errAfterUnknown})
		}
		if r.Machines == nil || r.Machines.Empty() {
			continue
		}
		b := bill{pricer: p, account: accountOf(*r)}
		var err error
		if r.Cost, err = b.cost(r.Machines); err != nil {
			gaps = append(gaps, gap{subjectOf(r), err})
			continue
		}
		all.add(b.caveats)
	}
	made.Cost = total(made, len(gaps), all)
	return explain(gaps)
}

const errAfterUnknown = beyondHelp("the nodes to come are not known")

func (b *bill) cost(machines *plan.Machines) (*plan.Cost, error) {
	if !machines.AfterKnown {
		return nil, errAfterUnknown
	}
	before, beforeErr := b.month(machines.Before)
	after, afterErr := b.month(machines.After)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return nil, err
	}
	return &plan.Cost{Currency: b.currency, Before: before, After: after, Assumptions: b.assumptions(machines)}, nil
}

// bill adds up the machines of one resource, and notes what the sums rest on.
type bill struct {
	pricer   *Pricer
	account  Account
	currency string

	listedSpot, meanOfZones, fileSpot, plainSpot bool
	caveats
}

// caveats are what a total must say too, since text shows nothing of the unchanged resources that it counts.
type caveats struct {
	listedWindows bool
	// expired is the time of the oldest price that is past its lifetime.
	expired time.Time
}

func (c *caveats) add(other caveats) {
	c.listedWindows = c.listedWindows || other.listedWindows
	if !other.expired.IsZero() && (c.expired.IsZero() || other.expired.Before(c.expired)) {
		c.expired = other.expired
	}
}

func (c *caveats) age() string { return c.expired.UTC().Format("2006-01-02 at 15:04 UTC") }

func (b *bill) month(nodes []plan.Node) (float64, error) {
	sum := 0.0
	for _, node := range nodes {
		hourly, currency, err := b.hour(node)
		if err != nil {
			return 0, err
		}
		if b.currency = cmp.Or(b.currency, currency); currency != b.currency {
			return 0, fmt.Errorf("some prices are in %s and some in %s", min(currency, b.currency), max(currency, b.currency))
		}
		sum += hourly
	}
	return cents(sum * HoursPerMonth), nil
}

func (b *bill) hour(node plan.Node) (hourly float64, currency string, err error) {
	if err := unpriceable(node); err != nil {
		return 0, "", err
	}
	file := b.pricer.options.File
	hourly, plain := file.find(node.MachineType, node.Spot)
	if hourly == 0 {
		return b.listedHour(node)
	}
	gpu, _ := file.find(node.GPUModel, node.Spot)
	if node.GPUs > 0 && gpu == 0 {
		return 0, "", fmt.Errorf("the price file has %s, but not its attached %s", node.MachineType, node.GPUModel)
	}
	b.plainSpot, b.fileSpot = b.plainSpot || node.Spot && plain, b.fileSpot || node.Spot && !plain
	return hourly + float64(node.GPUs)*gpu, file.currency, nil
}

func (b *bill) listedHour(node plan.Node) (hourly float64, currency string, err error) {
	if node.Region == "" {
		return 0, "", whyNoRegion(node)
	}
	l, err := b.pricer.lookup(serviceOf(b.account, node))
	if err != nil {
		return 0, "", err
	}
	machine := machineOf(node)
	quote, expired, err := l.quote(machine)
	if err != nil {
		return 0, "", err
	}
	hourly, known := quote.in(node.Zone)
	if !known {
		if len(quote.Zones) > 0 {
			machine.Region = node.Zone
		}
		return 0, "", fmt.Errorf("%s gives no price for %s", l.about.Name, machine)
	}
	b.listedSpot, b.meanOfZones = b.listedSpot || node.Spot, b.meanOfZones || node.Zone == "" && len(quote.Zones) > 1
	b.listedWindows = b.listedWindows || node.Windows
	if expired {
		b.add(caveats{expired: quote.Time})
	}
	return hourly, quote.Currency, nil
}

func whyNoRegion(node plan.Node) error {
	switch {
	case node.Cloud == catalog.Azure: // A region would not help.
		return errNoSource
	case node.Name == "":
		return errors.New("the region of its new nodes is not known")
	default:
		return errors.New("some nodes do not say what region they are in")
	}
}

func (b *bill) assumptions(machines *plan.Machines) (all []string) {
	add := func(applies bool, format string, args ...any) {
		if applies {
			all = append(all, fmt.Sprintf(format, args...))
		}
	}
	add(machines.Autoscaled, "autoscaled: %s now and %d after, all month", plural.Count(len(machines.Before), "node"), len(machines.After))
	spot := fmt.Sprintf("Spot: %s now and %d after", plural.Count(spotNodes(machines.Before), "node"), spotNodes(machines.After))
	add(b.listedSpot, "%s, with the latest Spot prices all month", spot)
	add(!b.listedSpot && b.fileSpot, "%s, with the price file's Spot prices all month", spot)
	add(b.plainSpot, "Spot nodes cost the same as on-demand ones where the price file gives one price")
	add(b.listedWindows, "Windows nodes cost the same as Linux ones, without their licences")
	add(b.meanOfZones, "a Spot node whose zone is not known costs the mean of the zones")
	add(!b.expired.IsZero(), "prices are from %s, since no newer ones came", b.age())
	return all
}

func spotNodes(nodes []plan.Node) (spot int) {
	for _, node := range nodes {
		if node.Spot {
			spot++
		}
	}
	return spot
}

// total sums the costs in the currency that most resources have.
func total(made *plan.Plan, unpriced int, all caveats) *plan.Cost {
	resources := map[string]int{}
	for _, r := range made.Resources {
		if r.Cost != nil {
			resources[r.Cost.Currency]++
		}
	}
	if len(resources) == 0 {
		return nil
	}
	currencies := slices.SortedFunc(maps.Keys(resources), func(a, b string) int {
		return cmp.Or(cmp.Compare(resources[b], resources[a]), cmp.Compare(a, b))
	})
	sum := &plan.Cost{Currency: currencies[0]}
	for _, r := range made.Resources {
		if r.Cost != nil && r.Cost.Currency == sum.Currency {
			sum.Before, sum.After = cents(sum.Before+r.Cost.Before), cents(sum.After+r.Cost.After)
		}
	}
	if unpriced > 0 {
		sum.Assumptions = append(sum.Assumptions, fmt.Sprintf("leaves out %s whose cost is not known", plural.Count(unpriced, "resource")))
	}
	for _, other := range currencies[1:] {
		sum.Assumptions = append(sum.Assumptions, fmt.Sprintf("leaves out %s priced in %s", plural.Count(resources[other], "resource"), other))
	}
	if len(made.LeftOut) > 0 {
		sum.Assumptions = append(sum.Assumptions, "leaves out "+plural.Count(len(made.LeftOut), "cluster")+" that could not be planned")
	}
	if all.listedWindows {
		sum.Assumptions = append(sum.Assumptions, "leaves out Windows licences")
	}
	if !all.expired.IsZero() {
		sum.Assumptions = append(sum.Assumptions, "has prices from "+all.age())
	}
	return sum
}

// gap is a resource that has no cost.
type gap struct {
	resource string
	why      error
}

// subjectOf names a resource in a note. A drain's own name is "nodes", which would read as all of them.
func subjectOf(r *plan.Resource) string {
	if r.Kind == plan.KindDrain {
		return "the drain"
	}
	return r.Name
}

const maxNotes = 3

// explain gives each reason once. It passes over those that the rest of the output shows, or that hold in any cluster with no cloud.
func explain(gaps []gap) (notes []string) {
	var reasons []string
	resources, suppliable := map[string][]string{}, false
	for _, g := range gaps {
		if errors.Is(g.why, errNoType) || errors.Is(g.why, errAfterUnknown) {
			continue
		}
		reason := g.why.Error()
		if resources[reason] == nil {
			reasons = append(reasons, reason)
		}
		_, hopeless := errors.AsType[beyondHelp](g.why)
		resources[reason], suppliable = append(resources[reason], g.resource), suppliable || !hopeless
	}
	for _, reason := range reasons[:min(len(reasons), maxNotes)] {
		subject := resources[reason][0]
		if others := len(resources[reason]) - 1; others > 0 {
			subject += " and " + plural.Count(others, "other")
		}
		notes = append(notes, fmt.Sprintf("No cost for %s: %s.", subject, strings.TrimSuffix(reason, ".")))
	}
	if more := len(reasons) - maxNotes; more > 0 {
		notes = append(notes, fmt.Sprintf("Others have none, for %s.", plural.Count(more, "more reason")))
	}
	if suppliable {
		notes[len(notes)-1] += " --prices FILE supplies prices."
	}
	return notes
}
