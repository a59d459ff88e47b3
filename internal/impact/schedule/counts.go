package schedule

import "iter"

// fewDomains is more than a region has zones.
const fewDomains = 8

// domainCounts holds a number for each domain of a topology. It is read for every node that a search tests, so it avoids
// a map for the two usual cases: a few zones with many pods each, and many hosts with one or none.
type domainCounts struct {
	// occupied holds the IDs of the domains whose number is not zero, and size counts them.
	occupied nodeSet
	size     int
	// These hold what a domain has beyond one.
	first  [fewDomains]int32
	others map[int]int
}

// in returns 0 for nil.
func (c *domainCounts) in(d *domain) int {
	if d == nil {
		return 0
	}
	return c.byID(d.id)
}

func (c *domainCounts) byID(id int) int {
	switch {
	case !c.occupied.has(id):
		return 0
	case id < fewDomains:
		return 1 + int(c.first[id])
	default:
		return 1 + c.others[id]
	}
}

// add takes 1 or -1.
func (c *domainCounts) add(d *domain, sign int) (before int) {
	before = c.byID(d.id)
	switch {
	case min(before, before+sign) == 0:
		c.occupied.put(d.id, sign > 0)
		c.size += sign
	case d.id < fewDomains:
		c.first[d.id] += int32(sign)
	case c.others == nil:
		c.others = map[int]int{d.id: sign}
	default:
		addCount(c.others, d.id, sign)
	}
	return before
}

// all yields the numbers that are not zero.
func (c *domainCounts) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for id := range c.occupied.all() {
			if !yield(c.byID(id)) {
				return
			}
		}
	}
}
