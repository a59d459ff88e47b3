package eks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/backend/launch"
)

// When EKS deletes the last node group that has a role, it takes that role out of the aws-auth
// ConfigMap. Other nodes with the role then go NotReady, unless it has an access entry.

// RevokedAccess implements backend.AccessRevoker. A lookup that is denied matters only if there are nodes outside node groups.
func (b *Backend) RevokedAccess(ctx context.Context, deletion backend.Deletion) (*backend.Revocation, error) {
	g := backend.NativeOf[group](&deletion.Pool)
	if g == nil || g.Status == ekstypes.NodegroupStatusDeleting {
		return nil, nil
	}
	hasEntry, entryErr := b.hasAccessEntry(ctx, g, deletion.Pool.Pool())
	if hasEntry || (entryErr != nil && !isDenied(entryErr)) {
		return nil, entryErr
	}
	if kept, err := b.anotherGroupHasRole(ctx, g, deletion); kept || err != nil {
		return nil, err
	}
	users, err := b.profileUsers(ctx, g.cluster, deletion)
	if len(users) == 0 || err != nil {
		return nil, err
	}
	profiles, profilesErr := b.profilesOf(ctx, g.role())
	if profilesErr == nil {
		users = slices.DeleteFunc(users, func(u profileUser) bool { return !slices.Contains(profiles, u.profile) })
	} else if !isDenied(profilesErr) {
		return nil, profilesErr
	}
	if len(users) == 0 {
		return nil, nil
	}
	return g.revocation(users, errors.Join(entryErr, profilesErr)), nil
}

func isDenied(err error) bool { return awsapi.HasCode(err, "AccessDenied", "AccessDeniedException") }

func (g *group) role() string { return aws.ToString(g.NodeRole) }

// revocation words the loss. Denied, if set, is why it is not certain.
func (g *group) revocation(users []profileUser, denied error) *backend.Revocation {
	verb, doubt := "shuts", ""
	if denied != nil {
		verb, doubt = "may shut", "; "+strings.ReplaceAll(backend.TrimSDKPrefix(denied).Error(), "\n", "; ")
	}
	return &backend.Revocation{
		Message: fmt.Sprintf("%s is the last node group with the role %s, "+
			"so EKS takes that out of aws-auth, which %s %s out of the cluster%s", g.name, g.role(), verb, describeUsers(users), doubt),
		Fix: "give the role an access entry of the type EC2_LINUX, or keep a node group with it, which may be empty",
	}
}

// hasAccessEntry also reports true for a cluster that does not read aws-auth.
func (b *Backend) hasAccessEntry(ctx context.Context, g *group, pool *v1.WorkerPool) (bool, error) {
	cluster, err := b.Catalog.EKSCluster(ctx, pool)
	if err != nil || cluster.Authentication != ekstypes.AuthenticationModeApiAndConfigMap {
		return cluster.Authentication == ekstypes.AuthenticationModeApi, err
	}
	_, err = b.Clients.EKS.DescribeAccessEntry(ctx, &eks.DescribeAccessEntryInput{ClusterName: &g.cluster, PrincipalArn: g.NodeRole})
	if awsapi.HasCode(err, codeNotFound) {
		return false, nil
	}
	return err == nil, err
}

func (b *Backend) anotherGroupHasRole(ctx context.Context, g *group, deletion backend.Deletion) (bool, error) {
	for _, pool := range deletion.Staying {
		spec := &pool.Spec
		if spec.EKS != nil && spec.EKS.Region == b.Clients.Region && spec.EKS.NodeRole == g.role() && spec.CloudName != g.name {
			return true, nil
		}
	}
	groups, err := b.listGroups(ctx, g.cluster)
	return slices.ContainsFunc(groups, func(other *group) bool {
		goes := slices.ContainsFunc(deletion.Gone, func(pool backend.Observed) bool { return pool.UID == other.uid() })
		return other.name != g.name && other.role() == g.role() && other.Status != ekstypes.NodegroupStatusDeleting && !goes
	}), err
}

// profileUser is an instance, or else a pool, that signs in to the cluster with an instance profile's role.
type profileUser struct{ profile, instance, pool string }

// profileUsers returns the cluster's instances and pools that stay, other than those of node groups.
func (b *Backend) profileUsers(ctx context.Context, cluster string, deletion backend.Deletion) ([]profileUser, error) {
	profiles, err := b.instanceProfiles(ctx, cluster)
	for _, pool := range slices.Concat(deletion.Gone, deletion.Emptied) {
		for _, instance := range pool.Instances {
			delete(profiles, instance.ID)
		}
	}
	var users []profileUser
	for _, id := range slices.Sorted(maps.Keys(profiles)) {
		users = append(users, profileUser{profile: profiles[id], instance: id})
	}
	for _, pool := range deletion.Staying {
		spec := &pool.Spec
		if spec.EKS == nil && spec.AWS() != nil && spec.AWS().Region == b.Clients.Region && *spec.IAMIdentity() != "" {
			users = append(users, profileUser{profile: launch.ProfileName(*spec.IAMIdentity()), pool: pool.Identity().String()})
		}
	}
	return users, err
}

// instanceProfiles returns the profile of each of the cluster's instances outside node groups, by ID.
func (b *Backend) instanceProfiles(ctx context.Context, cluster string) (map[string]string, error) {
	profiles := map[string]string{}
	active := launch.Filter("instance-state-name", "pending", "running")
	// Whoever launches a node should set the first tag. AWS sets the second on each that has joined.
	for name, value := range map[string]string{"tag-key": launch.ClusterOwnershipTag(cluster), "tag:aws:eks:cluster-name": cluster} {
		instances, err := launch.Instances(ctx, b.Clients, launch.Filter(name, value), active)
		if err != nil {
			return nil, err
		}
		for _, instance := range instances {
			if instance.IamInstanceProfile != nil && launch.TagMap(instance.Tags)["eks:nodegroup-name"] == "" {
				profiles[aws.ToString(instance.InstanceId)] = launch.ProfileName(aws.ToString(instance.IamInstanceProfile.Arn))
			}
		}
	}
	return profiles, nil
}

// profilesOf names the instance profiles that hold a role.
func (b *Backend) profilesOf(ctx context.Context, roleARN string) ([]string, error) {
	input := &iam.ListInstanceProfilesForRoleInput{RoleName: new(path.Base(roleARN))}
	profiles, err := awsapi.All(ctx, iam.NewListInstanceProfilesForRolePaginator(b.Clients.IAM, input),
		func(page *iam.ListInstanceProfilesForRoleOutput) []iamtypes.InstanceProfile {
			return page.InstanceProfiles
		})
	if awsapi.HasCode(err, "NoSuchEntity") {
		return nil, nil
	}
	var names []string
	for _, profile := range profiles {
		names = append(names, aws.ToString(profile.InstanceProfileName))
	}
	return names, err
}

func describeUsers(users []profileUser) string {
	var instances, texts []string
	for _, user := range users {
		if user.instance != "" {
			instances = append(instances, user.instance)
		} else {
			texts = append(texts, "the nodes of "+user.pool)
		}
	}
	if len(instances) == 1 {
		texts = append(texts, "the node "+instances[0])
	} else if len(instances) > 1 {
		texts = append(texts, fmt.Sprintf("%d other nodes (such as %s)", len(instances), instances[0]))
	}
	return strings.Join(texts, " and ")
}
