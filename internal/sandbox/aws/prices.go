package awssim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

// dollarsPerCPU gives each family a plausible price for an hour. It is the same in every region.
var dollarsPerCPU = map[string]float64{
	"m5": 0.048, "m5d": 0.0565, "m6a": 0.0432, "m6g": 0.0385, "m6i": 0.048, "m7g": 0.0408, "m7i": 0.0504,
	"c5": 0.0425, "c5n": 0.054, "c6i": 0.0425, "c7g": 0.03625, "r6i": 0.063,
	"g4dn": 0.1315, "g5": 0.2515, "p4d": 0.2287, "p5": 0.2867, "inf2": 0.18955, "trn1": 0.168,
}

// dollarsPerGiB does so for the families whose sizes differ in memory alone.
var dollarsPerGiB = map[string]float64{"t3": 0.0104, "t4g": 0.0084}

func (m instanceType) hourly() float64 {
	family, _, _ := strings.Cut(m.name, ".")
	return dollarsPerCPU[family]*float64(m.cpus) + dollarsPerGiB[family]*float64(m.memoryMiB)/1024
}

// priceListRegions serve the Price List, and pricedRegions are in it.
var (
	priceListRegions = []string{"us-east-1", "eu-central-1", "ap-south-1"}
	pricedRegions    = []string{"us-east-1", "us-east-2", "us-west-2", "eu-west-1", "eu-central-1", "ap-southeast-1"}
)

// productVariants are the ways to buy a type. Each differs from the first in one attribute, so each catches a missing filter.
var productVariants = []struct {
	field, value string
	factor       float64
}{
	{"tenancy", "Shared", 1}, {"tenancy", "Dedicated", 1.1}, {"tenancy", "Host", 0}, {"operatingSystem", "Windows", 1.9},
	{"preInstalledSw", "SQL Web", 1.7}, {"capacitystatus", "AllocatedCapacityReservation", 0}, {"marketoption", "CapacityBlock", 0},
}

type product struct {
	attributes map[string]string
	hourly     float64
}

func (p product) sku() string { return strings.ToUpper(unordered(fmt.Sprint(p.attributes))[:16]) }

type productFilter struct{ Type, Field, Value string }

type getProductsInput struct {
	ServiceCode, FormatVersion, NextToken string
	Filters                               []productFilter
	MaxResults                            *int
}

type getProductsOutput struct {
	FormatVersion string
	PriceList     []string
	NextToken     string `json:",omitempty"`
}

func (r *region) getProducts(in getProductsInput) (getProductsOutput, error) {
	out := getProductsOutput{FormatVersion: "aws_v1", PriceList: []string{}}
	size := *cmp.Or(in.MaxResults, new(100))
	switch {
	case !slices.Contains(priceListRegions, r.name):
		return out, notModelled("a Price List in " + r.name + ", where AWS has none")
	case in.ServiceCode != "AmazonEC2":
		return out, notModelled("the prices of " + in.ServiceCode)
	case size < 1 || size > 100:
		return out, fail("InvalidParameterException", "MaxResults must be between 1 and 100.")
	}
	products := allProducts()
	for _, filter := range in.Filters {
		values := []string{filter.Value}
		switch {
		case len(filter.Value) > 1024:
			return out, fail("InvalidParameterException", "The value of a filter must have at most 1024 characters.")
		case filter.Type == "ANY_OF":
			values = strings.Split(filter.Value, ",")
		case filter.Type != "TERM_MATCH":
			return out, notModelled("the filter type " + filter.Type)
		}
		products = sim.Filter(products, func(p product) bool { return slices.Contains(values, p.attributes[filter.Field]) })
	}
	products, next, err := page(r, products, cursor{size: size, token: in.NextToken}, product.sku)
	out.PriceList, out.NextToken = append(out.PriceList, sim.Map(products, product.document)...), next
	return out, err
}

func allProducts() (all []product) {
	for _, region := range pricedRegions {
		for _, m := range instanceTypes {
			for _, variant := range productVariants {
				attributes := map[string]string{
					"servicecode": "AmazonEC2", "regionCode": region, "instanceType": m.name, "tenancy": "Shared",
					"operatingSystem": "Linux", "preInstalledSw": "NA", "capacitystatus": "Used", "marketoption": "OnDemand",
				}
				attributes[variant.field] = variant.value
				all = append(all, product{attributes, m.hourly() * variant.factor})
			}
		}
	}
	return all
}

// document is the JSON that the Price List sends within a string.
func (p product) document() string {
	type object = map[string]any
	sku := p.sku()
	term := func(code string, hourly float64) object {
		rate := sku + "." + code + ".6YS6EN2CT7"
		return object{sku + "." + code: object{
			"sku": sku, "offerTermCode": code,
			"priceDimensions": object{rate: object{
				"rateCode": rate, "unit": "Hrs", "beginRange": "0", "endRange": "Inf", "pricePerUnit": object{"USD": fmt.Sprintf("%.10f", hourly)},
			}},
		}}
	}
	text, _ := json.Marshal(object{ // Maps of strings always encode.
		"serviceCode": "AmazonEC2",
		"product":     object{"sku": sku, "productFamily": "Compute Instance", "attributes": p.attributes},
		"terms":       object{"OnDemand": term("JRTCKXETXF", p.hourly), "Reserved": term("4NA7Y494T4", p.hourly*0.63)},
	})
	return string(text)
}

type spotPrice struct {
	InstanceType, AvailabilityZone, ProductDescription, SpotPrice string
	Timestamp                                                     time.Time
}

var spotPriceListing = listing[spotPrice]{
	minPage: 1, maxPage: 1000,
	key: func(p spotPrice) string { return unordered(p.InstanceType + p.AvailabilityZone + p.ProductDescription) },
	fields: map[string]func(spotPrice) string{
		"instance-type":     func(p spotPrice) string { return p.InstanceType },
		"availability-zone": func(p spotPrice) string { return p.AvailabilityZone },
	},
}

type describeSpotPricesInput struct {
	ec2List
	StartTime           time.Time
	InstanceTypes       []string `form:"InstanceType"`
	ProductDescriptions []string `form:"ProductDescription"`
}

type describeSpotPricesOutput struct {
	SpotPriceHistorySet []spotPrice
	NextToken           *string // EC2 sends an empty one on the last page.
}

// describeSpotPrices has Spot cost 30% of on-demand in zone a, and 5 points more in each zone after it.
func (r *region) describeSpotPrices(in describeSpotPricesInput) (out describeSpotPricesOutput, err error) {
	if in.StartTime.IsZero() {
		return out, notModelled("past Spot prices")
	}
	var all []spotPrice
	for _, m := range instanceTypes {
		for i, zone := range "abcdef" {
			for description, factor := range map[string]float64{"Linux/UNIX": 1, "Windows": 2.5} {
				if matchesFilter(in.InstanceTypes, m.name) && matchesFilter(in.ProductDescriptions, description) {
					hourly := fmt.Sprintf("%.6f", m.hourly()*factor*(0.3+0.05*float64(i)))
					all = append(all, spotPrice{m.name, r.name + string(zone), description, hourly, r.now.Add(-time.Hour)})
				}
			}
		}
	}
	out.NextToken = new("")
	out.SpotPriceHistorySet, *out.NextToken, err = spotPriceListing.list(r, all, in.ec2List)
	return out, err
}
