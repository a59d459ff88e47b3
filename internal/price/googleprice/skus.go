package googleprice

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/poolwright/poolwright/internal/price"
)

const currency = "USD"

// sku is one thing that Google bills, such as a core of one series in some regions.
type sku struct {
	Description    string
	Category       struct{ UsageType string }
	ServiceRegions []string
	PricingInfo    []struct {
		PricingExpression struct {
			UsageUnit   string
			TieredRates []struct {
				UnitPrice struct {
					CurrencyCode string
					// Units is an int64, which Google's JSON has as a string.
					Units json.Number
					Nanos int64
				}
			}
		}
	}
}

// rates holds the price of an hour of a core, a GPU or a GiB, by item and then by region.
type rates map[string]map[string]float64

// item names a SKU without its place and the words that Google puts in only some, as in "spot n2d custom ram".
func item(spot bool, what string) string {
	if spot {
		return "spot " + what
	}
	return what
}

var (
	// description captures the Spot prefix, what is sold, and the Spot suffix.
	description = regexp.MustCompile(`^((?:spot )?preemptible )?(.+?)( attached to (?:spot )?preemptible vms)?(?:(?: running)? in .+)?$`)
	// wanted keeps the cache small. Other ways to buy, such as sole tenancy, have other words and are never looked up.
	wanted   = regexp.MustCompile(`(core|ram|gpu|local ssd|local storage|burstable cpu|1 vcpu)$`)
	optional = strings.NewReplacer(" instance", "", " amd", "", " arm", "", " predefined", "")
)

// add goes by the description, since some Spot SKUs have the usage type OnDemand.
func (r rates) add(s sku) {
	match := description.FindStringSubmatch(strings.Join(strings.Fields(strings.ToLower(s.Description)), " "))
	usage := s.Category.UsageType
	if match == nil || !wanted.MatchString(match[2]) || usage != "OnDemand" && usage != "Preemptible" {
		return
	}
	what := optional.Replace(match[2])
	bySize := strings.HasSuffix(what, "ram") || strings.Contains(what, "local s")
	hourly, known := s.hourly(bySize)
	if !known {
		return
	}
	key := item(match[1]+match[3] != "" || usage == "Preemptible", what)
	if r[key] == nil {
		r[key] = map[string]float64{}
	}
	for _, region := range s.ServiceRegions {
		// A few regions have two SKUs for one thing, a fraction of a percent apart.
		r[key][region] = max(r[key][region], hourly)
	}
}

const gbPerGiB = float64(1<<30) / 1e9

// perGiBHour converts the units in which memory and local SSDs are sold.
var perGiBHour = map[string]float64{
	"GiBy.h": 1, "GBy.h": gbPerGiB, "GiBy.mo": 1.0 / price.HoursPerMonth, "GBy.mo": gbPerGiB / price.HoursPerMonth,
}

// hourly takes the first tier that is not free. An allowance, or a discount for volume, is the whole account's.
func (s sku) hourly(bySize bool) (float64, bool) {
	if len(s.PricingInfo) == 0 {
		return 0, false
	}
	expression := s.PricingInfo[len(s.PricingInfo)-1].PricingExpression // They are in the order of time.
	factor := 0.0
	if bySize {
		factor = perGiBHour[expression.UsageUnit]
	} else if expression.UsageUnit == "h" {
		factor = 1
	}
	for _, tier := range expression.TieredRates {
		units, _ := tier.UnitPrice.Units.Int64() // It is left out when it is 0.
		if amount := float64(units) + float64(tier.UnitPrice.Nanos)/1e9; amount != 0 {
			return amount * factor, price.Plausible(amount*factor) && tier.UnitPrice.CurrencyCode == currency
		}
	}
	return 0, false
}
