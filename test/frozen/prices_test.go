package frozen

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"golang.org/x/oauth2"

	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/price"
	"github.com/poolwright/poolwright/internal/price/awsprice"
	"github.com/poolwright/poolwright/internal/price/googleprice"
	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	gcpsim "github.com/poolwright/poolwright/internal/sandbox/google"
	"github.com/poolwright/poolwright/test/harness"
)

var (
	onDemand = plan.Node{Cloud: catalog.AWS, Region: "us-east-1", Zone: "us-east-1a", MachineType: "m6i.large"}
	onSpot   = plan.Node{Cloud: catalog.AWS, Region: "us-east-1", Zone: "us-east-1a", MachineType: "m5.large", Spot: true}
	onGoogle = plan.Node{Cloud: catalog.Google, Region: "us-central1", Zone: "us-central1-a", MachineType: "n2-standard-2"}
	// inCatalog is left out of the recorded cache's quotes, so only the stored catalog has its price.
	inCatalog = plan.Node{Cloud: catalog.Google, Region: "us-central1", Zone: "us-central1-a", MachineType: "e2-standard-4"}
)

// monthlyCosts prices nodes with the cache in a folder. With no cloud, every request fails.
func monthlyCosts(t *testing.T, cacheDir string, nodes []plan.Node, clouds ...sandbox.Cloud) (costs []float64) {
	const endpoint = "http://sandbox.invalid"
	cache, transport := price.NewCache(cacheDir), sandbox.Transport(clouds...)
	open := func(_ context.Context, service price.Service) (price.Source, error) {
		if service.Cloud == catalog.Google {
			token := oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "test"})
			client := &http.Client{Transport: &oauth2.Transport{Source: token, Base: transport}}
			signIn := func(context.Context) (*http.Client, error) { return client, nil }
			return googleprice.New(googleprice.Options{Endpoint: endpoint, Cache: cache, SignIn: signIn}), nil
		}
		return awsprice.New(aws.Config{
			Region: service.Region, BaseEndpoint: aws.String(endpoint), HTTPClient: &http.Client{Transport: transport},
			Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
		}, awsprice.Options{Spot: service.Spot})
	}
	pricer := price.New(t.Context(), price.Options{Cache: cache, Open: open, Wait: time.Minute})
	defer pricer.Close()
	var made plan.Plan
	for _, node := range nodes {
		made.Resources = append(made.Resources, plan.Resource{Machines: &plan.Machines{After: []plan.Node{node}, AfterKnown: true}})
	}
	notes := pricer.Price(&made, func(plan.Resource) price.Account { return price.Account{} })
	for _, resource := range made.Resources {
		if resource.Cost == nil {
			t.Fatalf("%+v has no price: %v", resource.Machines.After, notes)
		}
		costs = append(costs, resource.Cost.After)
	}
	return costs
}

func TestFreezePrices(t *testing.T) {
	if *freeze == "" {
		t.Skip("it only records a new release, with -freeze")
	}
	harness.Bubble(t, func(t *testing.T) {
		dir, clouds := filepath.Join("testdata", *freeze), []sandbox.Cloud{awssim.New(awssim.Options{}), gcpsim.New(gcpsim.Options{})}
		costs := monthlyCosts(t, t.TempDir(), []plan.Node{onDemand, onSpot, onGoogle, inCatalog}, clouds...)
		writeNew(t, filepath.Join(dir, "costs.json"), jsonLines(t, [][]float64{costs}))
		monthlyCosts(t, filepath.Join(dir, "prices"), []plan.Node{onDemand, onSpot, onGoogle}, clouds...)
	})
}

func TestEarlierPriceCaches(t *testing.T) {
	files, err := filepath.Glob("testdata/*/costs.json")
	if len(files) == 0 {
		t.Fatalf("testdata has no price cache (%v)", err)
	}
	for _, file := range files {
		dir := filepath.Dir(file)
		harness.RunBubble(t, filepath.Base(dir), func(t *testing.T) {
			cache := t.TempDir()
			must(t, os.CopyFS(cache, os.DirFS(filepath.Join(dir, "prices"))))
			wantEveryValue(t, "costs", readFile(t, file), monthlyCosts(t, cache, []plan.Node{onDemand, onSpot, onGoogle, inCatalog}))
		})
	}
}
