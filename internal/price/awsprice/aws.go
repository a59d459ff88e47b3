// Package awsprice gets EC2's prices: on demand from the Price List, and Spot from EC2 itself.
package awsprice

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"

	"github.com/poolwright/poolwright/internal/price"
)

// Options say which prices to ask for, and as whom.
type Options struct {
	Spot bool
	// Caller tells these credentials from others.
	Caller string
	// Redirected says that some AWS service has an endpoint of the user's choice. The rest of the run
	// may then be a test, and so no price service is asked at AWS's own.
	Redirected bool
}

// New returns the source for a region's machines.
func New(cfg aws.Config, options Options) (price.Source, error) {
	// A second try would come too late for the plan.
	cfg.Retryer, cfg.RetryMaxAttempts = func() aws.Retryer { return aws.NopRetryer{} }, 0
	if options.Spot {
		return newSpot(cfg, options)
	}
	return newPriceList(cfg, options)
}

func (o Options) checkEndpoint(endpoint *string, name, variable string) error {
	if o.Redirected && endpoint == nil {
		return fmt.Errorf("%s is not asked while other AWS services have endpoints of their own; give it one in %s", name, variable)
	}
	return nil
}

// maxPages ends a list whose pages never do.
const maxPages = 100

var errEndless = errors.New("the pages never end")

// currencyOf returns the currency in which a region is billed.
func currencyOf(region string) string {
	switch {
	case strings.HasPrefix(region, "cn-"):
		return "CNY"
	case strings.HasPrefix(region, "eusc-"):
		return "EUR"
	default:
		return "USD"
	}
}

func typesOf(machines []price.Machine) []string {
	var types []string
	for _, m := range machines {
		types = append(types, m.Type)
	}
	slices.Sort(types)
	return slices.Compact(types)
}

// signIn finds the credentials first, so that their absence gets a message of its own.
func signIn(ctx context.Context, credentials aws.CredentialsProvider) error {
	if credentials != nil {
		if _, err := credentials.Retrieve(ctx); err == nil {
			return nil
		}
	}
	return price.SignedOut("no AWS credentials could be loaded; set AWS_PROFILE, or sign in")
}

// explain is short, and quotes nothing of the reply but its code.
func explain(action string, err error) error {
	api, answered := errors.AsType[smithy.APIError](err)
	_, unsent := errors.AsType[*url.Error](err)
	switch {
	case answered && slices.Contains([]string{"AccessDenied", "AccessDeniedException", "UnauthorizedOperation"}, api.ErrorCode()):
		return fmt.Errorf("AWS denied %s; allow that action to these credentials", action)
	case answered:
		return fmt.Errorf("AWS refused %s with %.60s", action, api.ErrorCode())
	case unsent:
		return fmt.Errorf("AWS cannot be reached for %s", action)
	default:
		return fmt.Errorf("AWS's reply to %s cannot be read", action)
	}
}
