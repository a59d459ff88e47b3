package launch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/awsapi"
)

// The accounts that publish images.
const (
	flatcarOwner      = "075585003325"
	fedoraCoreOSOwner = "125523088429"
)

// imageQuery is all that decides which image a pool asks for.
type imageQuery struct {
	block                 v1.Image
	version, architecture string
}

// digest is stored in version metadata. While it stays the same, the pool keeps its image.
func (q imageQuery) digest() string {
	lookup := cmp.Or(q.block.Lookup, &v1.ImageLookup{})
	return backend.Digest(q.block.ID, q.block.SSMParameter, string(q.block.OS), q.block.Channel, q.block.Pinned,
		lookup.Format, lookup.Owner, lookup.BaseOS, q.version, q.architecture)
}

// parameter returns the SSM parameter that answers the query, if one does.
func (q imageQuery) parameter() string {
	minor := backend.MinorVersion(q.version)
	const al2023 = "/aws/service/eks/optimized-ami/%s/amazon-linux-2023/%s/%s/recommended/image_id"
	switch q.block.OS {
	case v1.AL2023:
		return fmt.Sprintf(al2023, minor, q.architecture, "standard")
	case v1.AL2023Nvidia:
		return fmt.Sprintf(al2023, minor, q.architecture, "nvidia")
	case v1.AL2023Neuron:
		return fmt.Sprintf(al2023, minor, q.architecture, "neuron")
	case v1.BottlerocketOS:
		return fmt.Sprintf("/aws/service/bottlerocket/aws-k8s-%s/%s/latest/image_id", minor, q.architecture)
	default:
		return q.block.SSMParameter
	}
}

// imageSearch finds the newest of an owner's images whose field matches.
type imageSearch struct{ owner, field, pattern, architecture string }

// search returns the search that answers the query, if one does.
func (q imageQuery) search() (imageSearch, bool) {
	switch {
	case q.block.OS == v1.Flatcar:
		return imageSearch{flatcarOwner, "name", "Flatcar-" + q.block.Channel + "-*", q.architecture}, true
	case q.block.OS == v1.FedoraCoreOS:
		return imageSearch{fedoraCoreOSOwner, "description", "Fedora CoreOS " + q.block.Channel + " *", q.architecture}, true
	case q.block.Lookup != nil:
		return imageSearch{q.block.Lookup.Owner, "name", q.block.Lookup.Name(q.version), q.architecture}, true
	default:
		return imageSearch{}, false
	}
}

// newest returns the image that the query finds today, or why it finds none.
func (c *Catalog) newest(ctx context.Context, q imageQuery) (id, missing string, err error) {
	if name := q.parameter(); name != "" {
		value, err := c.parameters.One(ctx, name)
		switch {
		case err != nil:
			return "", "", err
		case value == nil:
			return "", fmt.Sprintf("%s has no SSM parameter %s", c.clients.Region, name), nil
		case !strings.HasPrefix(*value, "ami-"):
			return "", fmt.Sprintf("the SSM parameter %s does not hold an AMI ID", name), nil
		}
		return *value, "", nil
	}
	if search, ok := q.search(); ok {
		image, err := c.searches.One(ctx, search)
		if image == nil {
			return "", fmt.Sprintf("account %s has no %s image in %s whose %s matches %s",
				search.owner, search.architecture, c.clients.Region, search.field, search.pattern), err
		}
		return aws.ToString(image.ImageId), "", nil
	}
	return q.block.ID, "", nil
}

func (c *Catalog) fetchParameters(ctx context.Context, names []string) ([]*string, error) {
	found := map[string]*string{}
	for batch := range slices.Chunk(names, 10) {
		reply, err := c.clients.SSM.GetParameters(ctx, &ssm.GetParametersInput{Names: batch})
		if err != nil {
			return nil, err
		}
		for _, p := range reply.Parameters {
			// A name may come as an ARN, and with a version or label after it.
			found[aws.ToString(p.Name)+aws.ToString(p.Selector)] = p.Value
			found[aws.ToString(p.ARN)+aws.ToString(p.Selector)] = p.Value
		}
	}
	return inOrder(names, found), nil
}

func (c *Catalog) searchImages(ctx context.Context, s imageSearch) (*ec2types.Image, error) {
	images, err := c.describeImages(ctx, &ec2.DescribeImagesInput{
		Owners: []string{s.owner},
		Filters: []ec2types.Filter{
			Filter(s.field, s.pattern), Filter("architecture", s.architecture),
			Filter("state", "available"), Filter("virtualization-type", "hvm"),
		},
	})
	if len(images) == 0 {
		return nil, err
	}
	newest := slices.MaxFunc(images, func(a, b ec2types.Image) int {
		return cmp.Or(cmp.Compare(aws.ToString(a.CreationDate), aws.ToString(b.CreationDate)),
			cmp.Compare(aws.ToString(a.ImageId), aws.ToString(b.ImageId)))
	})
	return &newest, nil
}

func (c *Catalog) fetchImages(ctx context.Context, ids []string) ([]*ec2types.Image, error) {
	found := map[string]*ec2types.Image{}
	for batch := range slices.Chunk(ids, MaxFilterValues) {
		// A deprecated image still launches, and pools keep theirs for long.
		images, err := c.describeImages(ctx, &ec2.DescribeImagesInput{
			Filters: []ec2types.Filter{Filter("image-id", batch...)}, IncludeDeprecated: aws.Bool(true),
		})
		if err != nil {
			return nil, err
		}
		for _, image := range images {
			found[aws.ToString(image.ImageId)] = &image
		}
	}
	return inOrder(ids, found), nil
}

func (c *Catalog) describeImages(ctx context.Context, input *ec2.DescribeImagesInput) ([]ec2types.Image, error) {
	return awsapi.All(ctx, ec2.NewDescribeImagesPaginator(c.clients.EC2, input),
		func(page *ec2.DescribeImagesOutput) []ec2types.Image { return page.Images })
}

// ImageRootDevice returns the device that an image boots from, or "" if there is no such image.
func (c *Catalog) ImageRootDevice(ctx context.Context, id string) (string, error) {
	image, err := c.images.One(ctx, id)
	return aws.ToString(orZero(image).RootDeviceName), err
}

// ImageArchitecture returns an image's architecture in EC2's spelling, or "" if there is no such image.
func (c *Catalog) ImageArchitecture(ctx context.Context, id string) (string, error) {
	if id == "" {
		return "", nil
	}
	image, err := c.images.One(ctx, id)
	return string(orZero(image).Architecture), err
}
