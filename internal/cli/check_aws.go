package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/source/terraform"
)

// awsWait is how long check waits for one answer from AWS, credentials included.
const awsWait = 8 * time.Second

// awsLookup implements terraform.AWS. Once a region has given no answer, it is not asked again.
type awsLookup struct {
	connect     func(ctx context.Context, region string, credentials v1.Credentials) (*awsapi.Clients, error)
	clients     map[string]*awsapi.Clients
	unreachable map[string]error
	// images holds the answers by ID, since many groups share an AMI.
	images map[string]ec2types.Image
}

func newAWSLookup() *awsLookup {
	connector := &awsapi.Connector{Load: awsapi.LoadOptionalConfig}
	return &awsLookup{
		connect: connector.Connect, clients: map[string]*awsapi.Clients{}, unreachable: map[string]error{}, images: map[string]ec2types.Image{},
	}
}

func askAWS[T any](ctx context.Context, l *awsLookup, region string, call func(context.Context, *awsapi.Clients) (T, error)) (T, error) {
	var answer T
	if err := l.unreachable[region]; err != nil {
		return answer, err
	}
	ctx, cancel := context.WithTimeout(ctx, awsWait)
	defer cancel()
	var err error
	if l.clients[region] == nil {
		l.clients[region], err = l.connect(ctx, region, v1.Credentials{})
	}
	if err == nil {
		answer, err = call(ctx, l.clients[region])
	}
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("no answer came within %s", awsWait)
	}
	if _, answered := errors.AsType[smithy.APIError](err); !answered {
		l.unreachable[region] = err
	}
	return answer, err
}

func (l *awsLookup) Instances(ctx context.Context, region, group string) ([]string, error) {
	out, err := askAWS(ctx, l, region, func(ctx context.Context, c *awsapi.Clients) (*autoscaling.DescribeAutoScalingGroupsOutput, error) {
		return c.AutoScaling.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{group}})
	})
	if err != nil {
		return nil, err
	}
	if len(out.AutoScalingGroups) == 0 {
		return nil, fmt.Errorf("the account of these credentials has no such group in %s", region)
	}
	var ids []string
	for _, instance := range out.AutoScalingGroups[0].Instances {
		ids = append(ids, aws.ToString(instance.InstanceId))
	}
	return ids, nil
}

func (l *awsLookup) TerminationHooks(ctx context.Context, region, group string) (map[string]time.Duration, error) {
	out, err := askAWS(ctx, l, region, func(ctx context.Context, c *awsapi.Clients) (*autoscaling.DescribeLifecycleHooksOutput, error) {
		return c.AutoScaling.DescribeLifecycleHooks(ctx, &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: &group})
	})
	if err != nil {
		return nil, err
	}
	hooks := map[string]time.Duration{}
	for _, hook := range out.LifecycleHooks {
		if aws.ToString(hook.LifecycleTransition) == "autoscaling:EC2_INSTANCE_TERMINATING" && hook.HeartbeatTimeout != nil {
			hooks[aws.ToString(hook.LifecycleHookName)] = time.Duration(*hook.HeartbeatTimeout) * time.Second
		}
	}
	return hooks, nil
}

func (l *awsLookup) Zones(ctx context.Context, region string, subnets []string) ([]string, error) {
	out, err := askAWS(ctx, l, region, func(ctx context.Context, c *awsapi.Clients) (*ec2.DescribeSubnetsOutput, error) {
		return c.EC2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{SubnetIds: subnets})
	})
	if err != nil {
		return nil, err
	}
	var zones []string
	for _, subnet := range out.Subnets {
		zones = append(zones, aws.ToString(subnet.AvailabilityZone))
	}
	return zones, nil
}

func (l *awsLookup) Image(ctx context.Context, region, id string) (name, architecture string, err error) {
	if _, known := l.images[id]; !known {
		out, err := askAWS(ctx, l, region, func(ctx context.Context, c *awsapi.Clients) (*ec2.DescribeImagesOutput, error) {
			return c.EC2.DescribeImages(ctx, &ec2.DescribeImagesInput{ImageIds: []string{id}})
		})
		if err != nil {
			return "", "", err
		}
		if len(out.Images) == 0 {
			return "", "", errors.New("EC2 has no such image")
		}
		l.images[id] = out.Images[0]
	}
	return aws.ToString(l.images[id].Name), strings.Replace(string(l.images[id].Architecture), "x86_64", "amd64", 1), nil
}

func (l *awsLookup) LaunchTemplate(ctx context.Context, region, id, name, version string) (terraform.LaunchTemplate, error) {
	input := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: awsapi.Optional(id), Versions: []string{version}}
	if id == "" {
		input.LaunchTemplateName = &name
	}
	out, err := askAWS(ctx, l, region, func(ctx context.Context, c *awsapi.Clients) (*ec2.DescribeLaunchTemplateVersionsOutput, error) {
		return c.EC2.DescribeLaunchTemplateVersions(ctx, input)
	})
	if err != nil {
		return terraform.LaunchTemplate{}, err
	}
	if len(out.LaunchTemplateVersions) != 1 || out.LaunchTemplateVersions[0].LaunchTemplateData == nil {
		return terraform.LaunchTemplate{}, errors.New("EC2 has no such version")
	}
	data := out.LaunchTemplateVersions[0].LaunchTemplateData
	template := terraform.LaunchTemplate{
		InstanceType: string(data.InstanceType), ImageID: aws.ToString(data.ImageId), UserData: aws.ToString(data.UserData),
		DiskGiB: map[string]int{}, Spot: data.InstanceMarketOptions != nil && data.InstanceMarketOptions.MarketType == "spot",
	}
	for _, mapping := range data.BlockDeviceMappings {
		if mapping.Ebs != nil {
			template.DiskGiB[aws.ToString(mapping.DeviceName)] = int(aws.ToInt32(mapping.Ebs.VolumeSize))
		}
	}
	return template, nil
}
