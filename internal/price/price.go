// Package price puts a cost on a plan's machines, from the user's file, a cache on disk, and the clouds' price services.
// No trouble with the last two is an error: the cost is left out, and a note says why.
package price

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/poolwright/poolwright/internal/catalog"
)

// HoursPerMonth is a twelfth of a year, as the clouds' own calculators have it.
const HoursPerMonth = 730

// Machine is what has a price.
type Machine struct {
	Cloud catalog.Cloud
	// Region is a Local Zone's group for a machine in one, since that has on-demand prices of its own.
	Region, Type string
	Spot         bool
	// GPUs counts those that are attached, and so are no part of the type.
	GPUs     int64
	GPUModel string
}

// String is also its key in the cache.
func (m Machine) String() string {
	text := m.Type
	if m.Spot {
		text = "Spot " + text
	}
	if m.GPUModel != "" {
		text += fmt.Sprintf(" with %d %s", m.GPUs, m.GPUModel)
	}
	return text + " in " + m.Region
}

// Lifetime is how long its price is used before the service is asked again.
func (m Machine) Lifetime() time.Duration {
	switch {
	case !m.Spot:
		return 7 * day
	case m.Cloud == catalog.Google: // Its Spot prices move slowly, and its catalog is slow to read.
		return day
	default:
		return time.Hour
	}
}

const day = 24 * time.Hour

// Quote is a service's price for an hour of a machine. One with no price says that the service lists none.
type Quote struct {
	Currency string  `json:"currency,omitempty"`
	Hourly   float64 `json:"hourly,omitempty"`
	// Zones takes the place of Hourly where each zone has its own price.
	Zones map[string]float64 `json:"zones,omitempty"`
	// Time is when the service gave it.
	Time time.Time `json:"time"`
}

// in returns the price in a zone, or the mean of all zones if none is named.
func (q Quote) in(zone string) (hourly float64, known bool) {
	hourly = q.Hourly
	if zone != "" && len(q.Zones) > 0 {
		hourly = q.Zones[zone]
	} else {
		for _, price := range q.Zones {
			hourly += price / float64(len(q.Zones))
		}
	}
	return hourly, Plausible(hourly) && isCurrency(q.Currency)
}

// sound reports whether it has a price, or says plainly that there is none.
func (q Quote) sound() bool {
	_, listed := q.in("")
	return listed || q.Currency == "" && q.Hourly == 0 && q.Zones == nil
}

// maxHourly is far above any machine's price in any currency, and keeps sums finite.
const maxHourly = 1e9

// Plausible reports whether a number can be a price. The services list 0 for what is billed in another way.
func Plausible(hourly float64) bool { return hourly > 0 && hourly <= maxHourly }

func isCurrency(code string) bool {
	return len(code) == 3 && strings.Trim(code, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
}

func cents(amount float64) float64 { return math.Round(amount*100) / 100 }

// Source is a price service, as some credentials reach it.
type Source interface {
	// Describe makes no request.
	Describe() Description
	// Quotes leaves out the machines that have no price. It calls progress when it has stored a part of its
	// work, from which a later run will go on. An error's text is fit to show to the user.
	Quotes(ctx context.Context, machines []Machine, progress func()) (map[Machine]Quote, error)
}

// SignedOut is a Source's error if it has no credentials. It is not remembered, since the user may sign in at any moment.
type SignedOut string

func (s SignedOut) Error() string { return string(s) }

// Description tells one Source from another.
type Description struct {
	// Name is for messages, as in "AWS's Price List".
	Name string
	// Scope differs between two sources that may give different prices for a machine, as at two endpoints.
	Scope string
	// Caller differs between two sets of credentials, of which only one may be refused. It is stored only as a hash.
	Caller string
}
