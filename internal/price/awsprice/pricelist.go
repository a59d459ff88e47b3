package awsprice

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/pricing/types"

	"github.com/poolwright/poolwright/internal/price"
)

// priceList has the on-demand prices.
type priceList struct {
	client *pricing.Client
	about  price.Description
}

func newPriceList(cfg aws.Config, options Options) (price.Source, error) {
	const name = "AWS's Price List"
	region := cfg.Region
	if cfg.Region = priceListRegion(region); cfg.Region == "" {
		return nil, fmt.Errorf("AWS has no Price List that credentials for %s can ask", region)
	}
	client := pricing.NewFromConfig(cfg)
	if err := options.checkEndpoint(client.Options().BaseEndpoint, name, "AWS_ENDPOINT_URL_PRICING"); err != nil {
		return nil, err
	}
	scope := fmt.Sprintf("aws price list %q %s", aws.ToString(client.Options().BaseEndpoint), region)
	return &priceList{client, price.Description{Name: name, Scope: scope, Caller: options.Caller}}, nil
}

// priceListRegion returns the nearest of the few regions that serve the Price List, within the region's own partition.
func priceListRegion(region string) string {
	area, _, _ := strings.Cut(region, "-")
	switch {
	case strings.Contains(region, "-gov-"), strings.Contains(region, "-iso"):
		return ""
	case area == "cn":
		return "cn-northwest-1"
	case area == "eusc":
		return "eusc-de-east-1"
	case area == "ap":
		return "ap-south-1"
	case slices.Contains([]string{"eu", "me", "il", "af"}, area):
		return "eu-central-1"
	default:
		return "us-east-1"
	}
}

// Describe implements price.Source.
func (l *priceList) Describe() price.Description { return l.about }

// typesPerCall keeps a filter's value within its 1,024 characters.
const typesPerCall = 40

// Quotes implements price.Source.
func (l *priceList) Quotes(ctx context.Context, machines []price.Machine, _ func()) (map[price.Machine]price.Quote, error) {
	if err := signIn(ctx, l.client.Options().Credentials); err != nil {
		return nil, err
	}
	byRegion := map[string][]price.Machine{}
	for _, m := range machines {
		byRegion[m.Region] = append(byRegion[m.Region], m)
	}
	quotes := map[price.Machine]price.Quote{}
	for region, all := range byRegion {
		for some := range slices.Chunk(all, typesPerCall) {
			products, err := l.products(ctx, region, typesOf(some))
			if err != nil {
				return nil, explain("pricing:GetProducts", err)
			}
			for _, m := range some {
				if hourly := hourlyPrice(products, m); hourly > 0 {
					quotes[m] = price.Quote{Currency: currencyOf(region), Hourly: hourly, Time: time.Now()}
				}
			}
		}
	}
	return quotes, nil
}

// product is one entry of the list, which comes as JSON within a string.
type product struct {
	Product struct {
		ProductFamily string
		Attributes    struct{ InstanceType, Tenancy string }
	}
	Terms struct {
		OnDemand map[string]struct {
			PriceDimensions map[string]struct {
				Unit         string
				PricePerUnit map[string]string
			}
		}
	}
}

func (l *priceList) products(ctx context.Context, region string, instanceTypes []string) ([]product, error) {
	match := func(field, value string) types.Filter {
		return types.Filter{Type: types.FilterTypeTermMatch, Field: &field, Value: &value}
	}
	anyOf := func(field string, values ...string) types.Filter {
		return types.Filter{Type: types.FilterTypeAnyOf, Field: &field, Value: new(strings.Join(values, ","))}
	}
	input := &pricing.GetProductsInput{
		ServiceCode: new("AmazonEC2"), FormatVersion: new("aws_v1"), MaxResults: new(int32(100)),
		Filters: []types.Filter{
			match("regionCode", region), anyOf("instanceType", instanceTypes...), anyOf("tenancy", "Shared", "Dedicated"),
			match("operatingSystem", "Linux"), match("preInstalledSw", "NA"), match("capacitystatus", "Used"), match("marketoption", "OnDemand"),
		},
	}
	var products []product
	for range maxPages {
		page, err := l.client.GetProducts(ctx, input)
		if err != nil {
			return nil, err
		}
		for _, document := range page.PriceList {
			var p product
			if err := json.Unmarshal([]byte(document), &p); err != nil {
				return nil, err
			}
			if p.Product.ProductFamily == "" {
				return nil, errors.New("an entry is no product")
			}
			products = append(products, p)
		}
		if input.NextToken = page.NextToken; aws.ToString(page.NextToken) == "" {
			return products, nil
		}
	}
	return nil, errEndless
}

// hourlyPrice returns 0 if there is none. A metal type has its host to itself, and may be listed only as Dedicated.
func hourlyPrice(products []product, m price.Machine) float64 {
	const virtual, metal = "Compute Instance", "Compute Instance (bare metal)"
	var shared, dedicated float64
	for _, p := range products {
		switch family, is := p.Product.ProductFamily, p.Product.Attributes; {
		case is.InstanceType != m.Type:
		case is.Tenancy == "Shared" && (family == virtual || family == metal):
			shared = max(shared, p.hourly(currencyOf(m.Region)))
		case is.Tenancy == "Dedicated" && family == metal:
			dedicated = max(dedicated, p.hourly(currencyOf(m.Region)))
		}
	}
	if shared > 0 {
		return shared
	}
	return dedicated
}

func (p product) hourly(currency string) (highest float64) {
	for _, term := range p.Terms.OnDemand {
		for _, dimension := range term.PriceDimensions {
			hourly, err := strconv.ParseFloat(dimension.PricePerUnit[currency], 64)
			if err == nil && price.Plausible(hourly) && (dimension.Unit == "Hrs" || dimension.Unit == "Hours") {
				highest = max(highest, hourly)
			}
		}
	}
	return highest
}
