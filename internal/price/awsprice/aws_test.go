package awsprice_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/google/go-cmp/cmp"

	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/price"
	"github.com/poolwright/poolwright/internal/price/awsprice"
	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
)

// script answers with its replies in turn, and then with the last. It opens no socket.
type script struct {
	status        int
	replies       []string
	hosts, bodies []string
}

func (s *script) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil || len(s.replies) == 0 {
		return nil, errors.New("connection refused")
	}
	reply := s.replies[min(len(s.bodies), len(s.replies)-1)]
	s.hosts, s.bodies = append(s.hosts, r.URL.Host), append(s.bodies, string(body))
	return &http.Response{StatusCode: max(s.status, 200), Header: http.Header{}, Body: io.NopCloser(strings.NewReader(reply))}, nil
}

func config(region string, transport http.RoundTripper) aws.Config {
	return aws.Config{
		Region: region, Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""), HTTPClient: &http.Client{Transport: transport},
	}
}

func costOf(t *testing.T, transport http.RoundTripper, before, after []plan.Node) (*plan.Cost, string) {
	pricer := price.New(t.Context(), price.Options{Wait: 1 << 40, Open: func(_ context.Context, s price.Service) (price.Source, error) {
		return awsprice.New(config(s.Region, transport), awsprice.Options{Spot: s.Spot})
	}})
	defer pricer.Close()
	p := &plan.Plan{Resources: []plan.Resource{{Name: "web", Machines: &plan.Machines{Before: before, After: after, AfterKnown: true}}}}
	notes := pricer.Price(p, func(plan.Resource) price.Account { return price.Account{} })
	return p.Resources[0].Cost, strings.Join(notes, "\n")
}

func onDemand(region string, types ...string) (nodes []plan.Node) {
	for _, name := range types {
		nodes = append(nodes, plan.Node{Cloud: catalog.AWS, Region: region, Zone: region + "a", MachineType: name})
	}
	return nodes
}

func spot(zones ...string) (nodes []plan.Node) {
	for _, zone := range zones {
		nodes = append(nodes, plan.Node{Cloud: catalog.AWS, Region: "us-east-1", Zone: zone, MachineType: "m5.large", Spot: true})
	}
	return nodes
}

func product(family, name, tenancy, pricePerUnit string) string {
	return fmt.Sprintf(`{
  "product": {"productFamily": %q, "sku": "SKU1", "attributes": {"instanceType": %q, "tenancy": %q, "vcpu": "2"}},
  "serviceCode": "AmazonEC2", "version": "20261201000000", "publicationDate": "2026-12-01T00:00:00Z",
  "terms": {
    "OnDemand": {"SKU1.JRTCKXETXF": {"sku": "SKU1", "offerTermCode": "JRTCKXETXF", "termAttributes": {}, "priceDimensions": {
      "SKU1.JRTCKXETXF.6YS6EN2CT7": {"unit": "Hrs", "beginRange": "0", "endRange": "Inf", "appliesTo": [], "pricePerUnit": {%s}}}}},
    "Reserved": {"SKU1.6QCMYABX3D": {"priceDimensions": {
      "SKU1.6QCMYABX3D.2TG2D8R56U": {"unit": "Quantity", "pricePerUnit": {"USD": "519"}}}}}
  }}`, family, name, tenancy, pricePerUnit)
}

func productPage(next string, products ...string) string {
	page := map[string]any{"FormatVersion": "aws_v1", "PriceList": products}
	if next != "" {
		page["NextToken"] = next
	}
	text, _ := json.Marshal(page)
	return string(text)
}

const virtual, metal = "Compute Instance", "Compute Instance (bare metal)"

func TestOnDemandPricesFromPages(t *testing.T) {
	service := &script{replies: []string{
		productPage("two",
			product(virtual, "m5.large", "Dedicated", `"USD": "0.1130000000"`), product(virtual, "m5.large", "Shared", `"USD": "0.1070000000"`)),
		productPage("three"),
		productPage("",
			product(metal, "c5.metal", "Dedicated", `"USD": "4.6080000000"`),
			product(metal, "m5.metal", "Shared", `"USD": "5.1360000000"`), product(metal, "m5.metal", "Dedicated", `"USD": "5.6000000000"`)),
	}}
	got, notes := costOf(t, service, onDemand("eu-west-1", "m5.large", "m5.large", "m5.large"), onDemand("eu-west-1", "c5.metal", "m5.metal"))
	// 3 × 0.107 × 730, and (4.608 + 5.136) × 730.
	if diff := cmp.Diff(&plan.Cost{Currency: "USD", Before: 234.33, After: 7113.12}, got); diff != "" {
		t.Fatal(diff, notes)
	}
	if len(service.bodies) != 3 || !strings.Contains(service.bodies[2], `"NextToken":"three"`) {
		t.Errorf("the requests were %q", service.bodies)
	}
}

func TestEachRegionAsksItsPartitionsPriceList(t *testing.T) {
	for _, c := range []struct{ region, host, currency string }{
		{"us-west-2", "api.pricing.us-east-1.amazonaws.com", "USD"},
		{"sa-east-1", "api.pricing.us-east-1.amazonaws.com", "USD"},
		{"eu-west-1", "api.pricing.eu-central-1.amazonaws.com", "USD"},
		{"ap-northeast-1", "api.pricing.ap-south-1.amazonaws.com", "USD"},
		{"cn-north-1", "api.pricing.cn-northwest-1.amazonaws.com.cn", "CNY"},
		{"eusc-de-east-1", "api.pricing.eusc-de-east-1.amazonaws.eu", "EUR"},
	} {
		service := &script{replies: []string{productPage("", product(virtual, "m5.large", "Shared", `"`+c.currency+`": "0.5"`))}}
		got, notes := costOf(t, service, nil, onDemand(c.region, "m5.large"))
		if diff := cmp.Diff(&plan.Cost{Currency: c.currency, After: 365}, got); diff != "" {
			t.Fatal(c.region, diff, notes)
		}
		if service.hosts[0] != c.host || !strings.Contains(service.bodies[0], `"`+c.region+`"`) {
			t.Errorf("%s: asked %s for %s", c.region, service.hosts[0], service.bodies[0])
		}
	}
	for _, region := range []string{"us-gov-west-1", "us-isob-east-1"} {
		service := &script{replies: []string{productPage("")}}
		got, notes := costOf(t, service, nil, onDemand(region, "m5.large"))
		if got != nil || len(service.hosts) > 0 || !strings.Contains(notes, "has no Price List") {
			t.Errorf("%s: got %v and %q after asking %v", region, got, notes, service.hosts)
		}
	}
}

func TestALocalZoneIsNotPricedAsItsRegion(t *testing.T) {
	service, nodes := &script{replies: []string{productPage("")}}, onDemand("us-west-2", "m5.large")
	nodes[0].Zone = "us-west-2-lax-1a"
	costOf(t, service, nil, nodes)
	if !strings.Contains(service.bodies[0], `"us-west-2-lax-1"`) {
		t.Errorf("asked for %s", service.bodies[0])
	}
}

func spotPage(next string, entries ...[3]string) string {
	var items strings.Builder
	for _, e := range entries {
		fmt.Fprintf(&items, `<item><instanceType>m5.large</instanceType><productDescription>Linux/UNIX</productDescription>
<spotPrice>%s</spotPrice><timestamp>2026-12-01T%s:00.000Z</timestamp><availabilityZone>%s</availabilityZone></item>`, e[1], e[2], e[0])
	}
	return `<DescribeSpotPriceHistoryResponse xmlns="http://ec2.amazonaws.com/doc/2016-11-15/"><requestId>1</requestId>
<spotPriceHistorySet>` + items.String() + `</spotPriceHistorySet><nextToken>` + next + `</nextToken></DescribeSpotPriceHistoryResponse>`
}

func TestSpotPricesByZoneFromPages(t *testing.T) {
	pages := []string{
		spotPage("two", [3]string{"us-east-1a", "0.036000", "10:00"}, [3]string{"us-east-1b", "0.090000", "01:00"}),
		spotPage("", [3]string{"us-east-1b", "0.044000", "09:00"}, [3]string{"us-east-1a", "0.020000", "02:00"}),
	}
	service := &script{replies: pages}
	got, notes := costOf(t, service, spot("us-east-1a", "us-east-1a", "us-east-1b"), spot(""))
	// (2 × 0.036 + 0.044) × 730, and their mean 0.04 × 730.
	want := &plan.Cost{Currency: "USD", Before: 84.68, After: 29.2, Assumptions: []string{
		"Spot: 3 nodes now and 1 after, with the latest Spot prices all month", "a Spot node whose zone is not known costs the mean of the zones",
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff, notes)
	}
	if len(service.bodies) != 2 || !strings.Contains(service.bodies[1], "NextToken=two") {
		t.Errorf("the requests were %q", service.bodies)
	}
	got, notes = costOf(t, &script{replies: pages}, nil, spot("us-east-1c"))
	if got != nil || !strings.Contains(notes, "no price for Spot m5.large in us-east-1c") {
		t.Errorf("a zone with no price: got %v and %q", got, notes)
	}
}

// The sandbox lists each type with Windows, with licences and on other tenancies too.
func TestFiltersLeaveOnePrice(t *testing.T) {
	cloud := awssim.New(awssim.Options{})
	cloud.SetPageSize(2)
	got, notes := costOf(t, sandbox.Transport(cloud), onDemand("eu-west-1", "m5.large", "c6i.xlarge"), spot("us-east-1c"))
	// (0.096 + 0.17) × 730, and 40% of 0.096 × 730.
	if got == nil || got.Before != 194.18 || got.After != 28.03 || len(cloud.Calls()) < 5 {
		t.Errorf("got %v and %q from %d calls", got, notes, len(cloud.Calls()))
	}
}

func TestTroubleGivesNoCostAndNoRetry(t *testing.T) {
	const ec2Error = "<Response><Errors><Error><Code>%s</Code><Message>m</Message></Error></Errors></Response>"
	priced := func(perUnit string) string { return productPage("", product(virtual, "m5.large", "Shared", perUnit)) }
	for _, c := range []struct {
		spot        bool
		status      int
		reply, want string
	}{
		{false, 400, `{"__type": "AccessDeniedException"}`, "AWS denied pricing:GetProducts; allow that action"},
		{false, 400, `{"__type": "ThrottlingException"}`, "refused pricing:GetProducts with ThrottlingException"},
		{false, 502, "<html>Bad gateway</html>", "pricing:GetProducts"},
		{false, 200, "<html>Sign in</html>", "cannot be read"},
		{false, 200, productPage("", `{"product":`), "cannot be read"},
		{false, 200, productPage("", `{}`), "cannot be read"},
		{false, 200, productPage(""), "gives no price for m5.large in us-east-1"},
		{false, 200, priced(`"USD": "0.0000000000"`), "gives no price"},
		{false, 200, priced(`"USD": "NaN"`), "gives no price"},
		{false, 200, priced(`"CNY": "0.7"`), "gives no price"},
		{false, 200, productPage("", product(virtual, "m5.large", "Dedicated", `"USD": "0.1"`)), "gives no price"},
		{true, 403, fmt.Sprintf(ec2Error, "UnauthorizedOperation"), "AWS denied ec2:DescribeSpotPriceHistory"},
		{true, 503, fmt.Sprintf(ec2Error, "RequestLimitExceeded"), "RequestLimitExceeded"},
		{true, 200, "<a><spotPriceHistorySet><item>", "cannot be read"},
		{true, 200, spotPage("", [3]string{"us-east-1a", "-1", "10:00"}), "gives no price"},
	} {
		service, nodes := &script{status: c.status, replies: []string{c.reply}}, onDemand("us-east-1", "m5.large")
		nodes[0].Spot = c.spot
		if got, notes := costOf(t, service, nodes, nodes); got != nil || !strings.Contains(notes, c.want) || len(service.bodies) != 1 {
			t.Errorf("%.60s: got %v and %q from %d calls, want %q", c.reply, got, notes, len(service.bodies), c.want)
		}
	}
	for want, service := range map[string]*script{"cannot be reached": {}, "cannot be read": {replies: []string{productPage("again")}}} {
		if got, notes := costOf(t, service, nil, onDemand("us-east-1", "m5.large")); got != nil || !strings.Contains(notes, want) {
			t.Errorf("got %v and %q, want %q", got, notes, want)
		}
	}
}

func TestScopeFollowsTheEndpointAndForSpotTheAccount(t *testing.T) {
	scope := func(spot bool, endpoint *string, caller string) string {
		cfg := config("us-east-1", &script{})
		cfg.BaseEndpoint = endpoint
		source, err := awsprice.New(cfg, awsprice.Options{Spot: spot, Caller: caller})
		if err != nil {
			t.Fatal(err)
		}
		return source.Describe().Scope
	}
	for _, spot := range []bool{false, true} {
		if scope(spot, nil, "") == scope(spot, new("http://sandbox.invalid"), "") {
			t.Errorf("Spot %v: two endpoints share their prices", spot)
		}
		if shared := scope(spot, nil, "staging") == scope(spot, nil, "prod"); shared == spot {
			t.Errorf("Spot %v: that two accounts share their prices is %v", spot, shared)
		}
	}
}

func TestARedirectedRunAsksNothingOfAWSItself(t *testing.T) {
	for spot, variable := range map[bool]string{false: "AWS_ENDPOINT_URL_PRICING", true: "AWS_ENDPOINT_URL_EC2"} {
		cfg, options := config("us-east-1", &script{}), awsprice.Options{Spot: spot, Redirected: true}
		if source, err := awsprice.New(cfg, options); source != nil || err == nil || !strings.Contains(err.Error(), variable) {
			t.Errorf("Spot %v: got %v and %v", spot, source, err)
		}
		cfg.BaseEndpoint = new("http://sandbox.invalid")
		if _, err := awsprice.New(cfg, options); err != nil {
			t.Errorf("Spot %v, with an endpoint: %v", spot, err)
		}
	}
}
