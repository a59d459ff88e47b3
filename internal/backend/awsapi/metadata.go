package awsapi

import (
	"context"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
)

// LoadOptionalConfig is LoadConfig for a command that can do without credentials. It asks for an instance's role with no retries,
// so that away from EC2 the SDK's limits for one request end the search in about a second.
func LoadOptionalConfig(ctx context.Context, profile, region string) (cfg aws.Config, err error) {
	client := lateMetadataClient(sync.OnceValue(func() *imds.Client {
		return imds.NewFromConfig(cfg, func(o *imds.Options) { o.Retryer = aws.NopRetryer{} })
	}))
	cfg, err = LoadConfig(ctx, profile, region, config.WithEC2RoleCredentialOptions(func(o *ec2rolecreds.Options) { o.Client = client }))
	return cfg, err
}

// lateMetadataClient is made at its first call, since it follows the configuration that it is part of.
type lateMetadataClient func() *imds.Client

func (client lateMetadataClient) GetMetadata(
	ctx context.Context, in *imds.GetMetadataInput, options ...func(*imds.Options),
) (*imds.GetMetadataOutput, error) {
	return client().GetMetadata(ctx, in, options...)
}
