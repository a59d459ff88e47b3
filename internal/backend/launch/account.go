package launch

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/cluster"
)

// This file tells whether credentials lead to the account that a pool is meant for.

// Account returns the ID of the credentials' account.
func (c *Catalog) Account(ctx context.Context) (string, error) {
	if account := c.clients.Credentials.RoleAccount(); account != "" {
		return account, nil
	}
	return c.account.Get(ctx, func(ctx context.Context) (string, error) {
		caller, err := c.clients.STS.GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
		if err != nil {
			return "", err
		}
		return aws.ToString(caller.Account), nil
	})
}

// CheckAccount refuses credentials for another account than a pool names.
func (c *Catalog) CheckAccount(ctx context.Context, pools []*v1.WorkerPool) error {
	for _, pool := range pools {
		want := pool.Spec.AWS().AccountID
		if want == "" {
			continue
		}
		have, err := c.Account(ctx)
		switch profile := c.clients.Credentials.Profile; {
		case err != nil:
			return err
		case have != want && profile != "":
			return fmt.Errorf("%s belongs in AWS account %s, but the profile %s is for %s; name another in %s",
				pool.Identity(), want, profile, have, field(pool, "profile"))
		case have != want:
			return fmt.Errorf("%s belongs in AWS account %s, but the credentials are for %s; choose others with AWS_PROFILE, %s or roleARN",
				pool.Identity(), want, have, field(pool, "profile"))
		}
	}
	return nil
}

// inAccount follows a region's name in a message, if the pool chooses its account.
func (c *Catalog) inAccount() string {
	if c.clients.Credentials == (v1.Credentials{}) {
		return ""
	}
	return ", in the account of " + c.clients.Credentials.String() + ","
}

// ClusterElsewhere is as in backend.AccountReader.
func (c *Catalog) ClusterElsewhere(ctx context.Context, pool *v1.WorkerPool, server string, nodes []*corev1.Node) (string, error) {
	if ids := instancesIn(c.clients.Region, nodes); len(ids) > 0 {
		switch found, err := c.hasAnyInstance(ctx, ids); {
		case err == nil && !found:
			return "none of its nodes is an instance there", nil
		case !awsapi.IsDenied(err):
			return "", err
		}
	}
	connected := eksEndpointID(server)
	if connected == "" {
		return "", nil
	}
	found, err := c.clusters.One(ctx, pool.Spec.Cluster)
	switch {
	case awsapi.IsDenied(err):
		return "", nil
	case err != nil:
		return "", err
	case found == nil:
		return "", nil // A pool that needs EKS has been refused for that. Any other may call its cluster what it likes.
	case eksEndpointID(found.access.Endpoint) != connected:
		return "the EKS cluster " + pool.Spec.Cluster + " there has another endpoint", nil
	}
	return "", nil
}

func (c *Catalog) hasAnyInstance(ctx context.Context, ids []string) (bool, error) {
	for batch := range slices.Chunk(ids, MaxFilterValues) {
		input := &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{Filter("instance-id", batch...)}}
		found, err := awsapi.All(ctx, ec2.NewDescribeInstancesPaginator(c.clients.EC2, input),
			func(page *ec2.DescribeInstancesOutput) []ec2types.Reservation { return page.Reservations })
		if len(found) > 0 || err != nil {
			return len(found) > 0, err
		}
	}
	return false, nil
}

var instanceProviderID = regexp.MustCompile(`^aws:///([^/]+)/(i-[0-9a-f]+)$`)

// instancesIn returns the IDs of those nodes' instances that are sure to be listed in their own account.
func instancesIn(region string, nodes []*corev1.Node) (ids []string) {
	for _, node := range nodes {
		parts := instanceProviderID.FindStringSubmatch(node.Spec.ProviderID)
		runByAWS := node.Labels["eks.amazonaws.com/compute-type"] != ""
		if parts != nil && strings.HasPrefix(parts[1], region) && cluster.NodeReady(node) && !runByAWS {
			ids = append(ids, parts[2])
		}
	}
	return ids
}

// eksEndpointID returns the part of an EKS API server's address that tells it from all others, or "" for any other address.
func eksEndpointID(server string) string {
	address, err := url.Parse(strings.ToLower(server))
	if err != nil {
		return ""
	}
	id, domain, _ := strings.Cut(address.Hostname(), ".")
	if !strings.Contains(domain, ".eks.amazonaws.com") && !strings.HasSuffix(domain, ".api.aws") {
		return ""
	}
	return id
}
