package googleprice_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/oauth2"

	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/price"
	"github.com/poolwright/poolwright/internal/price/googleprice"
	"github.com/poolwright/poolwright/internal/sandbox"
	gcpsim "github.com/poolwright/poolwright/internal/sandbox/google"
)

func tier(start, units, nanos int) string {
	return fmt.Sprintf(`{"startUsageAmount": %d, "unitPrice": {"currencyCode": "USD", "units": "%d", "nanos": %d}}`, start, units, nanos)
}

func skuIn(region, description, usage, unit string, tiers ...string) string {
	return fmt.Sprintf(`{
  "name": "services/6F81-5844-456A/skus/0000-0000-0001", "skuId": "0000-0000-0001", "description": %q,
  "category": {"serviceDisplayName": "Compute Engine", "resourceFamily": "Compute", "usageType": %q},
  "serviceRegions": ["us-east1", %q], "serviceProviderName": "Google",
  "pricingInfo": [{"summary": "", "currencyConversionRate": 1, "effectiveTime": "2026-12-01T08:00:00Z",
    "pricingExpression": {"usageUnit": %q, "displayQuantity": 1, "tieredRates": [%s]}}]}`,
		description, usage, region, unit, strings.Join(tiers, ","))
}

// sku takes its price in millionths of a dollar.
func sku(description, unit string, micros int) string {
	usage := "OnDemand"
	if strings.HasPrefix(description, "Spot") {
		usage = "Preemptible"
	}
	return skuIn("us-central1", description, usage, unit, tier(0, micros/1e6, micros%1e6*1e3))
}

func series(name string, core, ram int) string {
	return sku(name+" Core running in Americas", "h", core) + "," + sku(name+" Ram running in Americas", "GiBy.h", ram)
}

var skus = []string{
	series("N2 Sole Tenancy Instance", 90_000, 9_000), series("N2 Instance", 30_000, 4_000),
	series("Spot Preemptible N2 Instance", 8_000, 1_000), series("Sole Tenancy Premium for N2 Sole Tenancy Instance", 90_000, 9_000),
	skuIn("us-central1", "Commitment v1: N2 Cpu in Americas for 1 Year", "Commit1Yr", "h", tier(0, 1, 0)),
	skuIn("us-central1", "Reserved N2 Core in Americas", "OnDemand", "h", tier(0, 1, 0)),
	series("N2 Custom Instance", 33_000, 5_000), sku("N2 Custom Extended Instance Ram running in Americas", "GiBy.h", 10_000),
	series("N2D AMD Instance", 27_000, 3_000), series("N2D AMD Custom Instance", 28_000, 4_000),
	sku("N2D AMD Custom Extended Ram running in Americas", "GiBy.h", 8_000),
	series("N1 Predefined Instance", 32_000, 4_000), series("Custom Instance", 34_000, 5_000),
	series("Spot Preemptible N1 Predefined Instance", 7_000, 1_000),
	series("E2 Instance", 20_000, 3_000), series("E2 Custom Instance", 22_000, 4_000),
	series("Compute optimized", 34_000, 5_000), series("T2A Arm Instance", 25_000, 3_000),
	series("Memory-optimized Instance", 35_000, 5_000), series("Memory Optimized Upgrade Premium for Memory-optimized Instance", 5_000, 1_000),
	sku("C4D Instance Core running in Americas", "h", 30_000), sku("C4D Instance Ram running in Americas", "GBy.h", 1_000),
	series("C3 Instance", 35_000, 4_000), series("Spot Preemptible C3 Instance", 10_000, 1_000), series("C4A Arm Instance", 30_000, 3_000),
	sku("C4A Instance Local SSD running in Americas", "GiBy.mo", 146_000), sku("SSD backed Local Storage", "GiBy.mo", 73_000),
	sku("SSD backed Local Storage attached to Spot Preemptible VMs", "GiBy.mo", 36_500),
	series("A2 Instance", 30_000, 4_000), sku("Nvidia Tesla A100 GPU running in Americas", "h", 2_930_000),
	sku("Nvidia Tesla A100 GPU attached to DWS Defined Duration VMs running in Americas", "h", 9_000_000),
	sku("Nvidia Tesla T4 GPU running in Americas", "h", 350_000),
	sku("Nvidia Tesla T4 GPU attached to Spot Preemptible VMs running in Americas", "h", 140_000),
	series("G2 Instance", 25_000, 3_000), series("A4 Instance", 25_000, 3_000),
	skuIn("us-central1", "Micro Instance with burstable CPU running in Americas", "OnDemand", "h", tier(0, 0, 0), tier(730, 0, 7_600_000)),
	skuIn("europe-west1", "N2 Instance Core running in EMEA", "OnDemand", "h", tier(0, 0, 20_000_000)),
	sku("T2A Arm Instance Core running in Iowa", "h", 24_990),
}

// service serves skus, ten to a page, and opens no socket.
type service struct {
	delay time.Duration
	// status and reply replace each page. lapsed does so for the first that has a token.
	status int
	reply  string
	lapsed bool

	mu     sync.Mutex
	served []string
}

func (s *service) RoundTrip(r *http.Request) (*http.Response, error) {
	select {
	case <-time.After(s.delay):
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	token := r.URL.Query().Get("pageToken")
	s.served = append(s.served, token)
	start, _ := strconv.Atoi(token)
	status, next := http.StatusOK, ""
	if start+10 < len(skus) {
		next = strconv.Itoa(start + 10)
	}
	reply := fmt.Sprintf(`{"skus": [%s], "nextPageToken": %q}`, strings.Join(skus[start:min(start+10, len(skus))], ","), next)
	if s.status != 0 {
		status, reply = s.status, s.reply
	} else if s.lapsed && token != "" {
		status, s.lapsed = http.StatusBadRequest, false
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(reply))}, nil
}

func source(transport http.RoundTripper, cache *price.Cache, endpoint string) price.Source {
	return googleprice.New(googleprice.Options{Endpoint: endpoint, Cache: cache, SignIn: func(context.Context) (*http.Client, error) {
		return &http.Client{Transport: transport}, nil
	}})
}

func machine(name string) price.Machine {
	name, spot := strings.CutPrefix(name, "Spot ")
	m := price.Machine{Cloud: catalog.Google, Region: "us-central1", Spot: spot}
	if m.Type, m.GPUModel, _ = strings.Cut(name, " + 2 "); m.GPUModel != "" {
		m.GPUs = 2
	}
	return m
}

func TestPricesAreSumsOfSKUs(t *testing.T) {
	pages := &service{}
	google := source(pages, nil, "")
	for name, want := range map[string]float64{
		"n2-standard-4":                          4*0.03 + 16*0.004,
		"Spot n2-standard-4":                     4*0.008 + 16*0.001,
		"n2d-highmem-2":                          2*0.027 + 16*0.003,
		"n1-standard-2":                          2*0.032 + 7.5*0.004,
		"c2-standard-4":                          4*0.034 + 16*0.005,
		"t2a-standard-1":                         0.025 + 4*0.003,
		"m2-ultramem-208":                        208*(0.035+0.005) + 5888*(0.005+0.001),
		"c4d-highcpu-16":                         16*0.03 + 30*1.073741824*0.001,
		"e2-micro":                               0.25*0.02 + 0.003,
		"e2-small":                               0.5*0.02 + 2*0.003,
		"e2-medium":                              0.02 + 4*0.003,
		"f1-micro":                               0.0076,
		"e2-custom-small-3072":                   0.5*0.022 + 3*0.004,
		"custom-4-5120":                          4*0.034 + 5*0.005,
		"n2-custom-6-12288":                      6*0.033 + 12*0.005,
		"n2-custom-2-20480-ext":                  2*0.033 + 16*0.005 + 4*0.01,
		"n2d-custom-2-20480-ext":                 2*0.028 + 16*0.004 + 4*0.008,
		"a2-highgpu-2g":                          24*0.03 + 170*0.004 + 2*2.93,
		"n1-standard-2 + 2 nvidia-tesla-t4":      2*0.032 + 7.5*0.004 + 2*0.35,
		"Spot n1-standard-2 + 2 nvidia-tesla-t4": 2*0.007 + 7.5*0.001 + 2*0.14,
		"c3-standard-4-lssd":                     4*0.035 + 16*0.004 + 375*0.0001,
		"Spot c3-standard-4-lssd":                4*0.01 + 16*0.001 + 375*0.00005,
		"c4a-standard-4-lssd":                    4*0.03 + 16*0.003 + 375*0.0002,

		// Each of these lacks one rate.
		"g2-standard-4": 0, "a2-ultragpu-1g": 0, "a4-highgpu-8g": 0, "c4d-standard-16-lssd": 0, "ct5lp-hightpu-4t": 0,
		"n1-standard-2 + 2 nvidia-tesla-t4-vws": 0, "custom-2-20480-ext": 0, "Spot e2-medium": 0, "n9-standard-4": 0,
	} {
		m := machine(name)
		quotes, err := google.Quotes(t.Context(), []price.Machine{m}, func() {})
		if got, listed := quotes[m]; err != nil || listed != (want > 0) || math.Abs(got.Hourly-want) > 1e-9 {
			t.Errorf("%s: got %v (%v), want %v", name, got, err, want)
		}
	}
	if got := strings.Join(pages.served, ","); got != ",10,20,30" {
		t.Errorf("the pages were %s", got)
	}
	abroad := machine("n2-standard-4")
	abroad.Region = "europe-west1"
	if quotes, _ := google.Quotes(t.Context(), []price.Machine{abroad}, func() {}); len(quotes) > 0 {
		t.Errorf("a region with a rate for cores alone has the price %v", quotes)
	}
}

func TestNoBuiltInTypeIsPricedAtZero(t *testing.T) {
	var machines []price.Machine
	for _, m := range catalog.Types(catalog.Google) {
		machines = append(machines, machine(m.Name), machine("Spot "+m.Name))
	}
	signed := &oauth2.Transport{
		Source: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "test"}), Base: sandbox.Transport(gcpsim.New(gcpsim.Options{})),
	}
	quotes, err := source(signed, nil, "").Quotes(t.Context(), machines, func() {})
	if got := quotes[machine("e2-standard-4")].Hourly; err != nil || math.Abs(got-0.13402284) > 1e-9 {
		t.Fatalf("e2-standard-4 costs %v (%v)", got, err)
	}
	for m, quote := range quotes {
		if !price.Plausible(quote.Hourly) {
			t.Errorf("%s costs %v", m, quote.Hourly)
		}
	}
}

func TestTrouble(t *testing.T) {
	ask := func(s price.Source) error {
		_, err := s.Quotes(t.Context(), []price.Machine{machine("e2-medium")}, func() {})
		return err
	}
	for _, c := range []struct {
		status      int
		reply, want string
	}{
		{403, `{"error": {"code": 403, "status": "PERMISSION_DENIED"}}`, "enable cloudbilling.googleapis.com"},
		{401, `{}`, "sign in again"}, {400, `{}`, "refused"}, {429, `{}`, "status 429"}, {503, "", "status 503"},
		{200, "<html>", "cannot be read"}, {200, `{}`, "cannot be read"}, {200, `{"skus": [` + skus[1], "cannot be read"},
		{200, `{"skus": [{"description": "E2 Instance Core running in Iowa", "category": {"usageType": "OnDemand"}}]}`, "cannot be read"},
	} {
		pages := &service{status: c.status, reply: c.reply}
		if err := ask(source(pages, nil, "")); err == nil || !strings.Contains(err.Error(), c.want) || len(pages.served) != 1 {
			t.Errorf("%d %.40s: got %v from %d calls, want %q", c.status, c.reply, err, len(pages.served), c.want)
		}
	}
	if endless := (&service{status: 200, reply: `{"nextPageToken": "0"}`}); ask(source(endless, nil, "")) == nil || len(endless.served) != 2 {
		t.Errorf("endless pages: %d calls", len(endless.served))
	}
	signedOut := googleprice.Options{SignIn: func(context.Context) (*http.Client, error) { return nil, errors.New("none") }}
	if err := ask(googleprice.New(signedOut)); err == nil || !strings.Contains(err.Error(), "no Google credentials") {
		t.Errorf("with no credentials: %v", err)
	}
}

// run is one command, which prices three nodes.
func run(t *testing.T, dir, endpoint string, pages *service, name string) (*plan.Cost, string) {
	cache := price.NewCache(dir)
	pricer := price.New(t.Context(), price.Options{
		Cache: cache, Wait: price.DefaultWait,
		Open: func(context.Context, price.Service) (price.Source, error) { return source(pages, cache, endpoint), nil },
	})
	defer synctest.Wait()
	defer pricer.Close()
	m := machine(name)
	node := plan.Node{Cloud: m.Cloud, Region: m.Region, Zone: "us-central1-a", MachineType: m.Type, Spot: m.Spot}
	p := &plan.Plan{Resources: []plan.Resource{{Machines: &plan.Machines{After: []plan.Node{node, node, node}, AfterKnown: true}}}}
	notes := pricer.Price(p, func(plan.Resource) price.Account { return price.Account{} })
	return p.Resources[0].Cost, strings.Join(notes, "\n")
}

func TestASlowCatalogIsReadOverSeveralRuns(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		pages := &service{delay: 900 * time.Millisecond}
		expect := func(name string, after float64, note, served string) {
			t.Helper()
			pages.served = nil
			cost, notes := run(t, dir, "", pages, name)
			if (cost == nil) != (after == 0) || cost != nil && cost.After != after || !strings.Contains(notes, note) {
				t.Errorf("got %v and %q, want %v and %q", cost, notes, after, note)
			}
			if got := strings.Join(pages.served, ","); got != served {
				t.Errorf("the pages were %q, want %q", got, served)
			}
		}
		expect("n2-standard-4", 0, "is partly read", ",10")
		expect("n2-standard-4", 402.96, "", "20,30") // 3 × 0.184 × 730
		expect("Spot n2-standard-4", 105.12, "", "") // 3 × 0.048 × 730

		time.Sleep(25 * time.Hour)
		expect("e2-medium", 70.08, "", "") // 3 × 0.032 × 730
		// The expired price serves while the catalog is read anew, from the start if its token has lapsed.
		expect("Spot n2-standard-4", 105.12, "", ",10")
		pages.delay, pages.lapsed = 0, true
		expect("Spot n2-standard-4", 105.12, "", "20,,10,20,30")

		if cost, _ := run(t, dir, "http://other.invalid", &service{status: 403}, "e2-medium"); cost != nil {
			t.Errorf("one endpoint's prices served another: %v", cost)
		}
	})
}
