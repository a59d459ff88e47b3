// Package awsapi connects to AWS: credentials, retries, and errors that say
// what to do.
package awsapi

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// Clients reach one region of one account.
type Clients struct {
	Region string
	// Credentials are those that the pools name.
	Credentials v1.Credentials

	AutoScaling *autoscaling.Client
	EC2         *ec2.Client
	EKS         *eks.Client
	IAM         *iam.Client
	SSM         *ssm.Client
	STS         *sts.Client
}

// New returns clients for a ready configuration.
func New(cfg aws.Config) *Clients { return newClients(cfg, v1.Credentials{}, newPacer()) }

func newClients(cfg aws.Config, credentials v1.Credentials, pace pacer) *Clients {
	cfg.Retryer = newRetryer
	cfg.APIOptions = append(slices.Clip(cfg.APIOptions), explainer{credentials}.register)
	return &Clients{
		Region:      cfg.Region,
		Credentials: credentials,
		AutoScaling: autoscaling.NewFromConfig(cfg),
		EC2:         ec2.NewFromConfig(cfg, ec2.WithAPIOptions(pace.register)),
		EKS:         eks.NewFromConfig(cfg),
		IAM:         iam.NewFromConfig(cfg),
		SSM:         ssm.NewFromConfig(cfg),
		STS:         sts.NewFromConfig(cfg),
	}
}

// Pager is any of the SDK's paginators.
type Pager[Page, Options any] interface {
	HasMorePages() bool
	NextPage(ctx context.Context, options ...func(*Options)) (Page, error)
}

// All returns the items of every page.
func All[Page, Options, Item any](ctx context.Context, pager Pager[Page, Options], items func(Page) []Item) ([]Item, error) {
	var all []Item
	for pager.HasMorePages() {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, items(page)...)
	}
	return all, nil
}

// Optional returns nil for the zero value, which leaves it out of a request.
func Optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
