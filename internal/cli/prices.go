package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/gcpapi"
	"github.com/poolwright/poolwright/internal/capacity"
	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/load"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/price"
	"github.com/poolwright/poolwright/internal/price/awsprice"
	"github.com/poolwright/poolwright/internal/price/googleprice"
)

// pricesFlag is --prices, and the rest of what a command's prices come from.
type pricesFlag struct {
	path string
	// options are set by load, but for Open.
	options price.Options
}

func (f *pricesFlag) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.path, "prices", "", "read hourly prices by machine type from this `file`, ahead of the cloud's")
}

// load reads the file and the environment. It calls no cloud.
func (f *pricesFlag) load(cmd *cobra.Command) (err error) {
	f.options = price.Options{Cache: price.UserCache(), Wait: price.DefaultWait}
	if text := os.Getenv(price.WaitVariable); text != "" {
		if f.options.Wait, err = time.ParseDuration(text); err != nil || f.options.Wait < 0 {
			return fmt.Errorf("%s is not a length of time; give one such as 30s, or 0 to ask no price service", price.WaitVariable)
		}
	}
	if cmd.Flags().Changed("prices") {
		f.options.File, err = readPrices(f.path)
	}
	return err
}

func readPrices(path string) (*price.File, error) {
	if path == "" {
		return nil, errors.New("--prices is empty; give a file, or leave the flag out to use the cloud's prices")
	}
	input, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--prices %s: %w; check the path", path, withoutPath(err))
	}
	defer input.Close()
	file, faults, err := price.ReadFile(input)
	if err != nil {
		return nil, fmt.Errorf("--prices %s: %w; give a file", path, withoutPath(err))
	}
	var problems []error
	for _, f := range faults {
		problems = append(problems, load.Problem{Position: load.Position{File: path, Line: f.Line, Column: f.Column}, Cause: f.Cause, Fix: f.Fix})
	}
	return file, errors.Join(problems...)
}

// priceAccess has the endpoints and the credentials for the price services.
type priceAccess struct {
	aws func(ctx context.Context, region string, credentials v1.Credentials) (aws.Config, error)
	// google is nil where Google is not to be asked.
	google func(context.Context) (*http.Client, error)
}

// ownPriceAccess is for a command that may need no cloud at all. It takes only the credentials that the user has set up.
func ownPriceAccess() priceAccess {
	connector := &awsapi.Connector{Load: func(ctx context.Context, profile, region string) (aws.Config, error) {
		return awsapi.LoadConfig(ctx, profile, region, awsapi.WithoutMetadataServer)
	}}
	return priceAccess{aws: connector.Config, google: gcpapi.SignInWithoutMetadataServer}
}

func (access priceAccess) open(ctx context.Context, service price.Service, cache *price.Cache) (price.Source, error) {
	switch {
	case service.Cloud == catalog.AWS:
		cfg, err := access.aws(ctx, service.Region, v1.Credentials(service.Account))
		if err != nil {
			return nil, err
		}
		caller := fmt.Sprint(service.Account, awsapi.Caller())
		return awsprice.New(cfg, awsprice.Options{Spot: service.Spot, Caller: caller, Redirected: awsapi.Redirected(cfg)})
	case service.Cloud == catalog.Google && access.google != nil:
		return googleprice.New(googleprice.Options{
			Endpoint: gcpapi.Endpoint(), SignIn: access.google, Caller: gcpapi.Caller(), Cache: cache,
		}), nil
	default:
		return nil, nil
	}
}

// costs prices the plan of one command, and must be closed.
type costs struct{ *price.Pricer }

func (f pricesFlag) start(ctx context.Context, access priceAccess) costs {
	f.options.Open = func(ctx context.Context, service price.Service) (price.Source, error) {
		return access.open(ctx, service, f.options.Cache)
	}
	return costs{price.New(ctx, f.options)}
}

// prefetchPools asks for the prices of the machine types in a request's files, so that they come while it is planned.
func (c costs) prefetchPools(request engine.Request) {
	selected, _ := request.Selected() // The plan reports that.
	likely := price.Nodes{}
	for _, object := range selected {
		if pool, isPool := object.(*v1.WorkerPool); isPool {
			account := price.Account(pool.Identity().Credentials)
			likely[account] = append(likely[account], capacity.KindsOf(pool)...)
		}
	}
	c.Prefetch(likely)
}

// prefetchNodes is for a check, which has no files to go by.
func (c costs) prefetchNodes(s *cluster.Snapshot) {
	nodes := make([]plan.Node, len(s.Nodes))
	for i, node := range s.Nodes {
		nodes[i] = capacity.Describe(node, nil)
	}
	c.Prefetch(price.Nodes{{}: nodes})
}

// add sets a plan's costs, and returns what to tell the user of those that it lacks.
func (c costs) add(p *plan.Plan) (notes string) {
	for _, note := range c.Price(p, func(r plan.Resource) price.Account { return price.Account(r.Identity().Credentials) }) {
		notes += output.Sanitize(note) + "\n"
	}
	return notes
}
