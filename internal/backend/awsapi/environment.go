package awsapi

import (
	"fmt"
	"os"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
)

// This file tells what the environment has chosen, without a request.

// Caller changes with the environment's choice of credentials. It holds no secret.
func Caller() string {
	var values []string
	for _, name := range []string{
		"AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_ROLE_ARN", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE",
	} {
		values = append(values, os.Getenv(name))
	}
	return fmt.Sprintf("%q", values)
}

// WithoutMetadataServer keeps a configuration from looking for an instance's role. Away from EC2, that search takes seconds.
func WithoutMetadataServer(options *config.LoadOptions) error {
	options.EC2IMDSClientEnableState = imds.ClientDisabled
	return nil
}

// Redirected reports whether a configuration gives any of the backends' services another endpoint than AWS's own.
func Redirected(cfg aws.Config) bool {
	clients := New(cfg)
	return slices.ContainsFunc([]*string{
		clients.AutoScaling.Options().BaseEndpoint, clients.EC2.Options().BaseEndpoint, clients.EKS.Options().BaseEndpoint,
		clients.IAM.Options().BaseEndpoint, clients.SSM.Options().BaseEndpoint, clients.STS.Options().BaseEndpoint,
	}, func(endpoint *string) bool { return endpoint != nil })
}
