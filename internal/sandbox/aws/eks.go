package awssim

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
)

// eksDomain is reserved, and never resolves.
const eksDomain = ".eks.sandbox.invalid"

type cluster struct {
	Name                 string `json:"name"`
	ARN                  string `json:"arn"`
	Version              string `json:"version"`
	Status               string `json:"status"`
	Endpoint             string `json:"endpoint"`
	CreatedAt            int64  `json:"createdAt"`
	CertificateAuthority struct {
		Data string `json:"data"`
	} `json:"certificateAuthority"`
	Network struct {
		IPFamily    string `json:"ipFamily"`
		ServiceCIDR string `json:"serviceIpv4Cidr"`
	} `json:"kubernetesNetworkConfig"`
	VPC struct {
		ID            string   `json:"vpcId"`
		Subnets       []string `json:"subnetIds"`
		SecurityGroup string   `json:"clusterSecurityGroupId"`
	} `json:"resourcesVpcConfig"`
	Access struct {
		Mode string `json:"authenticationMode"`
	} `json:"accessConfig"`

	nodegroups map[string]*nodegroup
	// These are keyed by a role's ARN. mappedRoles are those that EKS has put in aws-auth.
	accessEntries, mappedRoles map[string]bool
}

func (r *region) setClusterVersion(name, version string) {
	if r.clusters[name] == nil {
		c := &cluster{
			Name: name, ARN: r.arn("eks", "cluster/"+name), Status: "ACTIVE", CreatedAt: r.now.Unix(),
			Endpoint:   "https://" + r.idPrefix() + name + eksDomain,
			nodegroups: map[string]*nodegroup{}, accessEntries: map[string]bool{}, mappedRoles: map[string]bool{},
		}
		c.Access.Mode = AuthByBoth
		c.CertificateAuthority.Data = base64.StdEncoding.EncodeToString([]byte("sample certificate"))
		c.Network.IPFamily, c.Network.ServiceCIDR = "ipv4", "172.20.0.0/16"
		c.VPC.ID, c.VPC.Subnets, c.VPC.SecurityGroup = VPC, []string{PrivateSubnetA, PrivateSubnetB}, ClusterSecurityGroup
		r.clusters[name] = c
	}
	r.clusters[name].Version = version
}

// clusterRef is embedded in each input whose path names a cluster.
type clusterRef struct {
	Cluster string `form:"name" json:"-"`
}

func (r *region) findCluster(ref clusterRef) (*cluster, error) {
	if c := r.clusters[ref.Cluster]; c != nil {
		return c, nil
	}
	return nil, notFound("No cluster found for name: %s.", ref.Cluster)
}

type describeClusterOutput struct {
	Cluster *cluster `json:"cluster"`
}

func (r *region) describeCluster(in clusterRef) (describeClusterOutput, error) {
	c, err := r.findCluster(in)
	return describeClusterOutput{c}, err
}

// eksPaging is embedded in the input of EKS's lists.
type eksPaging struct {
	MaxResults *int   `form:"maxResults"`
	NextToken  string `form:"nextToken"`
}

// page shuffles the names, since EKS promises no order.
func (p eksPaging) page(r *region, names []string) (_ []string, nextToken string, _ error) {
	size := *cmp.Or(p.MaxResults, new(100))
	if size < 1 || size > 100 {
		return nil, "", badParameter("maxResults must be between 1 and 100.")
	}
	names, nextToken, err := page(r, names, cursor{size, p.NextToken}, unordered)
	return names, nextToken, withCode("InvalidParameterException", err)
}

// idempotentInEKS is idempotent, with EKS's code for a misused token.
func idempotentInEKS[Out any](r *region, token string, in any, do func() (Out, error)) (Out, error) {
	ran := false
	out, err := idempotent(r, token, in, func() (Out, error) {
		ran = true
		return do()
	})
	if !ran {
		err = withCode("InvalidParameterException", err)
	}
	return out, err
}

func badParameter(format string, args ...any) error {
	return fail("InvalidParameterException", format, args...)
}

func notFound(format string, args ...any) error {
	return errorCode{http.StatusNotFound, "ResourceNotFoundException"}.with(fmt.Sprintf(format, args...))
}

func inUse(format string, args ...any) error {
	return errorCode{http.StatusConflict, "ResourceInUseException"}.with(fmt.Sprintf(format, args...))
}
