package gcpsim

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// skusPath is Compute Engine's part of the Cloud Billing Catalog.
const skusPath = "/v1/services/6F81-5844-456A/skus"

// seriesPrices are plausible dollars for an hour of a core and of a GiB. Spot costs 30% of that.
var seriesPrices = []struct {
	name      string
	core, ram float64
}{
	{"E2 Instance", 0.02181159, 0.00292353}, {"E2 Custom Instance", 0.0229, 0.00307},
	{"N1 Predefined Instance", 0.031611, 0.004237}, {"Custom Instance", 0.033174, 0.004446},
	{"N2 Instance", 0.031611, 0.004237}, {"N2 Custom Instance", 0.033174, 0.004446}, {"N2 Sole Tenancy Instance", 0.031611, 0.004237},
	{"N2D AMD Instance", 0.027502, 0.003686}, {"N2D AMD Custom Instance", 0.028877, 0.00387}, {"N4 Instance", 0.03119, 0.00354},
	{"Compute optimized", 0.03398, 0.00455}, {"C3 Instance", 0.03465, 0.003938}, {"C4A Arm Instance", 0.03086, 0.00351},
	{"T2A Arm Instance", 0.0249, 0.0034}, {"T2D AMD Instance", 0.027502, 0.003686},
	{"G2 Instance", 0.024988, 0.002927}, {"A2 Instance", 0.031611, 0.004237},
}

var gpuPrices = []struct {
	name   string
	hourly float64
}{{"Nvidia Tesla T4", 0.35}, {"Nvidia L4", 0.56004}, {"Nvidia Tesla A100", 2.933908}}

func allSKUs() (all []object) {
	for _, area := range []struct {
		name    string
		regions []string
		factor  float64
	}{{"EMEA", []string{"europe-west1"}, 1.1}, {"Americas", []string{Region, "us-east1", "us-west1"}, 1}} {
		add := func(description, group, usage, unit string, dollars float64) {
			id := fmt.Sprintf("5A4D-0000-%04X", len(all))
			units, fraction := math.Modf(dollars * area.factor)
			amount := object{"currencyCode": "USD", "units": strconv.Itoa(int(units)), "nanos": int(math.Round(fraction * 1e9))}
			all = append(all, object{
				"name": strings.TrimPrefix(skusPath, "/v1/") + "/" + id, "skuId": id, "description": fmt.Sprintf(description, area.name),
				"category": object{
					"serviceDisplayName": "Compute Engine", "resourceFamily": "Compute", "resourceGroup": group, "usageType": usage,
				},
				"serviceRegions": area.regions, "serviceProviderName": "Google",
				"pricingInfo": []object{{"pricingExpression": object{"usageUnit": unit, "tieredRates": []object{{"unitPrice": amount}}}}},
			})
		}
		for _, s := range seriesPrices {
			add(s.name+" Core running in %s", "CPU", "OnDemand", "h", s.core)
			add(s.name+" Ram running in %s", "RAM", "OnDemand", "GiBy.h", s.ram)
			add("Spot Preemptible "+s.name+" Core running in %s", "CPU", "Preemptible", "h", s.core*0.3)
			add("Spot Preemptible "+s.name+" Ram running in %s", "RAM", "Preemptible", "GiBy.h", s.ram*0.3)
		}
		for _, gpu := range gpuPrices {
			add(gpu.name+" GPU running in %s", "GPU", "OnDemand", "h", gpu.hourly)
			add(gpu.name+" GPU attached to Spot Preemptible VMs running in %s", "GPU", "Preemptible", "h", gpu.hourly*0.3)
		}
		add("Commitment v1: N2 Cpu in %s for 1 Year", "CPU", "Commit1Yr", "h", 0.019915)
	}
	return all
}

// skusPerPage is far below Google's 5,000, so that this small catalog has pages too.
const skusPerPage = 50

// listSKUs ignores the parameter fields, which only makes the reply smaller.
func (w *world) listSKUs(r request) (any, error) {
	size, err := strconv.Atoi(cmp.Or(r.Get("pageSize"), "0"))
	if err != nil || size < 0 || size > 5000 {
		return nil, invalid("The page size must be at most 5000.")
	}
	if code := r.Get("currencyCode"); code != "" && code != "USD" {
		return nil, notModelled("prices in " + code)
	}
	all, start := allSKUs(), 0
	if token := r.Get("pageToken"); token != "" {
		text, _ := base64.URLEncoding.DecodeString(token) // What is no token holds no number.
		if start, err = strconv.Atoi(string(text)); err != nil || start < 0 || start >= len(all) {
			return nil, invalid("Invalid page token.")
		}
	}
	end := min(start+min(cmp.Or(size, skusPerPage), cmp.Or(w.pageSize, skusPerPage)), len(all))
	reply := object{"skus": all[start:end]}
	if end < len(all) {
		reply["nextPageToken"] = base64.URLEncoding.EncodeToString([]byte(strconv.Itoa(end)))
	}
	return reply, nil
}
