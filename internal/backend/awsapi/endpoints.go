package awsapi

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sso"
	"github.com/aws/aws-sdk-go-v2/service/ssooidc"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// The SDK makes the clients that sign in before it reads AWS_ENDPOINT_URL, so they would go to AWS itself.
// This file gives them that endpoint at each call, unless their service has one of its own.

func signInAtEndpointOf(loaded *aws.Config) func(*config.LoadOptions) error {
	return func(load *config.LoadOptions) error {
		load.AssumeRoleCredentialOptions = func(o *stscreds.AssumeRoleOptions) { o.Client = roleClient{o.Client, loaded} }
		load.WebIdentityRoleCredentialOptions = func(o *stscreds.WebIdentityRoleOptions) {
			// The SDK first tries this on empty options, and would keep any client that it left there.
			if o.Client != nil {
				o.Client = webIdentityClient{o.Client, loaded}
			}
		}
		load.SSOProviderOptions = func(o *ssocreds.Options) { o.Client = ssoClient{o.Client, loaded} }
		load.SSOTokenProviderOptions = func(o *ssocreds.SSOTokenProviderOptions) { o.Client = ssoTokenClient{o.Client, loaded} }
		return nil
	}
}

func stsEndpoint(loaded *aws.Config) func(*sts.Options) {
	return func(o *sts.Options) { o.BaseEndpoint = cmp.Or(o.BaseEndpoint, loaded.BaseEndpoint) }
}

type roleClient struct {
	client stscreds.AssumeRoleAPIClient
	loaded *aws.Config
}

func (c roleClient) AssumeRole(ctx context.Context, in *sts.AssumeRoleInput, options ...func(*sts.Options)) (*sts.AssumeRoleOutput, error) {
	return c.client.AssumeRole(ctx, in, append(options, stsEndpoint(c.loaded))...)
}

type webIdentityClient struct {
	client stscreds.AssumeRoleWithWebIdentityAPIClient
	loaded *aws.Config
}

func (c webIdentityClient) AssumeRoleWithWebIdentity(
	ctx context.Context, in *sts.AssumeRoleWithWebIdentityInput, options ...func(*sts.Options),
) (*sts.AssumeRoleWithWebIdentityOutput, error) {
	return c.client.AssumeRoleWithWebIdentity(ctx, in, append(options, stsEndpoint(c.loaded))...)
}

type ssoClient struct {
	client ssocreds.GetRoleCredentialsAPIClient
	loaded *aws.Config
}

func (c ssoClient) GetRoleCredentials(
	ctx context.Context, in *sso.GetRoleCredentialsInput, options ...func(*sso.Options),
) (*sso.GetRoleCredentialsOutput, error) {
	endpoint := func(o *sso.Options) { o.BaseEndpoint = cmp.Or(o.BaseEndpoint, c.loaded.BaseEndpoint) }
	return c.client.GetRoleCredentials(ctx, in, append(options, endpoint)...)
}

type ssoTokenClient struct {
	client ssocreds.CreateTokenAPIClient
	loaded *aws.Config
}

func (c ssoTokenClient) CreateToken(
	ctx context.Context, in *ssooidc.CreateTokenInput, options ...func(*ssooidc.Options),
) (*ssooidc.CreateTokenOutput, error) {
	endpoint := func(o *ssooidc.Options) { o.BaseEndpoint = cmp.Or(o.BaseEndpoint, c.loaded.BaseEndpoint) }
	return c.client.CreateToken(ctx, in, append(options, endpoint)...)
}
