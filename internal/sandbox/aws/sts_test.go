package awssim_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	ststypes "github.com/aws/aws-sdk-go-v2/service/sts/types"

	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
)

const otherAccount = "210987654321"

// accounts is a world and a second account, whose role trusts the world's user alice and not its user bob.
type accounts struct {
	*world
	*awssim.Organization
	role string
}

func newAccounts(t *testing.T) accounts {
	a := accounts{world: newWorld(t, awssim.Options{}), Organization: awssim.NewOrganization()}
	other := awssim.New(awssim.Options{AccountID: otherAccount, Now: func() time.Time { return start.Add(time.Duration(a.elapsed.Load())) }})
	a.AddUser(a.Cloud, "bob")
	a.role = a.AddRole(other, "deploy", a.AddUser(a.Cloud, "alice"))
	server := must(sandbox.Start(0, a.Organization))
	t.Cleanup(func() { _ = server.Close() })
	a.config.BaseEndpoint = &server.URL
	return a
}

func (a accounts) as(key, token string) aws.Config {
	cfg := a.config
	cfg.Credentials = credentials.NewStaticCredentialsProvider(key, "secret", token)
	return cfg
}

func (a accounts) assume(user string, in sts.AssumeRoleInput) (*ststypes.Credentials, error) {
	if in.RoleArn == nil {
		in.RoleArn = &a.role
	}
	in.RoleSessionName = new("release")
	out, err := sts.NewFromConfig(a.as(user, "")).AssumeRole(a.t.Context(), &in)
	if err != nil {
		return nil, err
	}
	return out.Credentials, nil
}

func TestASessionWorksInItsRolesAccountUntilItExpires(t *testing.T) {
	a, ctx := newAccounts(t), t.Context()
	session := must(a.assume("alice", sts.AssumeRoleInput{DurationSeconds: new(int32(900))}))
	equal(t, "the expiry", *session.Expiration, start.Add(15*time.Minute))
	cfg := a.as(*session.AccessKeyId, *session.SessionToken)
	caller := must(sts.NewFromConfig(cfg).GetCallerIdentity(ctx, nil))
	equal(t, "the caller", []string{*caller.Account, *caller.Arn}, []string{otherAccount, "arn:aws:sts::210987654321:assumed-role/deploy/release"})

	must(ec2.NewFromConfig(cfg).CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: new("web"), LaunchTemplateData: &launchData{InstanceType: ec2types.InstanceTypeM5Large},
	}))
	equal(t, "its templates", len(must(ec2.NewFromConfig(cfg).DescribeLaunchTemplates(ctx, nil)).LaunchTemplates), 1)
	equal(t, "alice's templates", len(must(ec2.NewFromConfig(a.as("alice", "")).DescribeLaunchTemplates(ctx, nil)).LaunchTemplates), 0)
	refused(t, errOf(sts.NewFromConfig(a.as(*session.AccessKeyId, "")).GetCallerIdentity(ctx, nil)), "InvalidClientTokenId", "invalid")

	a.wait(15*time.Minute - time.Second)
	must(autoscaling.NewFromConfig(cfg).DescribeAutoScalingGroups(ctx, nil))
	a.wait(time.Second)
	refused(t, errOf(autoscaling.NewFromConfig(cfg).DescribeAutoScalingGroups(ctx, nil)), "ExpiredToken", "expired")
	refused(t, errOf(ec2.NewFromConfig(cfg).DescribeLaunchTemplates(ctx, nil)), "RequestExpired", "expired")
}

func TestWhatSTSRefuses(t *testing.T) {
	a := newAccounts(t)
	refused(t, errOf(a.assume("bob", sts.AssumeRoleInput{})), "AccessDenied", "user/bob is not authorized to perform: sts:AssumeRole")
	refused(t, errOf(a.assume("alice", sts.AssumeRoleInput{RoleArn: new(a.role + "x")})), "AccessDenied", a.role+"x")
	refused(t, errOf(a.assume("carol", sts.AssumeRoleInput{})), "InvalidClientTokenId", "invalid")
	refused(t, errOf(a.assume("alice", sts.AssumeRoleInput{DurationSeconds: new(int32(3601))})), "ValidationError", "MaxSessionDuration")
	refused(t, errOf(a.assume("alice", sts.AssumeRoleInput{DurationSeconds: new(int32(899))})), "ValidationError", "900")

	must(a.assume("alice", sts.AssumeRoleInput{ExternalId: new("unasked")}))
	a.RequireExternalID(a.role, "ours")
	refused(t, errOf(a.assume("alice", sts.AssumeRoleInput{})), "AccessDenied", a.role)
	refused(t, errOf(a.assume("alice", sts.AssumeRoleInput{ExternalId: new("theirs")})), "AccessDenied", a.role)
	must(a.assume("alice", sts.AssumeRoleInput{ExternalId: new("ours")}))
}
