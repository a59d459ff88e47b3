package awssim

import (
	"cmp"
	"encoding/base64"
	"net/mail"
	"slices"
	"strconv"
	"strings"

	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

const customAMI = "CUSTOM"

// launchRequest is the part of a node group that a version update can change.
type launchRequest struct {
	Version        string          `json:"version"`
	ReleaseVersion string          `json:"releaseVersion"`
	LaunchTemplate *sourceTemplate `json:"launchTemplate,omitempty"`
}

// sourceTemplate names the user's template. EKS only ever launches a copy.
type sourceTemplate struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Version string `json:"version"`
}

// launch is a launchRequest with its defaults filled in and its template read.
type launch struct {
	launchRequest
	data templateData
}

// readSource begins a launch from the user's template, if there is one.
func (r *region) readSource(n *nodegroup, ref *sourceTemplate) (*launch, error) {
	if ref == nil {
		return &launch{}, nil
	}
	if (ref.ID == "") == (ref.Name == "") {
		return nil, badParameter("Either provide launch template ID or launch template name in the request.")
	}
	t, v, err := r.resolve(templateSpec{templateRef{ref.ID, ref.Name}, cmp.Or(ref.Version, defaultAlias)})
	if err != nil {
		return nil, badParameter("Launch template could not be found: %s", err)
	}
	d := v.data
	switch {
	case !r.mayLaunch(d):
		return nil, fail("InvalidRequestException", "You are not authorized to launch instances with this launch template.")
	case d.IamInstanceProfile != nil:
		return nil, badParameter("Launch template %s should not specify an instance profile. "+
			"The noderole in your request will be used to construct an instance profile.", t.name)
	case slices.ContainsFunc(d.NetworkInterfaces, func(nic networkInterface) bool { return nic.SubnetID != "" }):
		return nil, badParameter("Launch template %s should not specify a subnet.", t.name)
	case d.InstanceInitiatedShutdownBehavior != "" || d.HibernationOptions != nil:
		return nil, badParameter("Launch template %s should not specify shutdown or hibernation behavior.", t.name)
	case d.market() == "spot":
		return nil, badParameter("Launch template %s should not request Spot instances. Use the capacity type instead.", t.name)
	case d.InstanceType != "" && len(n.InstanceTypes) > 0:
		return nil, badParameter("Cannot specify instance types in launch template and API request.")
	}
	return &launch{launchRequest{LaunchTemplate: &sourceTemplate{t.id, t.name, strconv.Itoa(v.number)}}, v.data}, nil
}

// chooseImage completes a launch. The defaults are the cluster's
// version and its newest release.
func (r *region) chooseImage(n *nodegroup, l *launch, in launchRequest) (err error) {
	l.Version = cmp.Or(in.Version, n.cluster.Version)
	custom := l.data.ImageID != ""
	switch {
	case custom && n.AmiType != customAMI:
		return badParameter("You cannot specify an AMI Type other than CUSTOM, when specifying an image id in your launch template.")
	case !custom && n.AmiType == customAMI:
		return badParameter("The launch template of a node group with the AMI type CUSTOM must specify an image id.")
	case custom && (in.Version != "" || in.ReleaseVersion != ""):
		return badParameter("You cannot specify the fields version or releaseVersion when using custom AMIs.")
	case custom:
		l.ReleaseVersion = l.data.ImageID
		return nil
	case strings.HasPrefix(n.AmiType, "AL2") && l.data.UserData != "" && !isMultipart(l.data.UserData):
		// EKS may say this only later, as the group's health issue.
		return badParameter("Ec2LaunchTemplateInvalidConfiguration: User data was not in the MIME multipart format.")
	}
	l.ReleaseVersion, l.data.ImageID, err = r.findRelease(n.AmiType, l.Version, in.ReleaseVersion)
	return err
}

func isMultipart(userData string) bool {
	message, err := mail.ReadMessage(base64.NewDecoder(base64.StdEncoding, strings.NewReader(userData)))
	return err == nil && strings.HasPrefix(strings.ToLower(message.Header.Get("Content-Type")), "multipart/")
}

// firstLaunch also fills in the defaults that depend on the template.
func (r *region) firstLaunch(n *nodegroup) (*launch, error) {
	if n.Version != "" && n.Version != n.cluster.Version {
		return nil, badParameter("Nodegroup Kubernetes version should be equal to Cluster Kubernetes version %s", n.cluster.Version)
	}
	l, err := r.readSource(n, n.LaunchTemplate)
	if err != nil {
		return nil, err
	}
	if l.data.ImageID != "" {
		n.AmiType = cmp.Or(n.AmiType, customAMI)
	}
	n.AmiType = cmp.Or(n.AmiType, "AL2023_x86_64_STANDARD")
	if l.data.InstanceType == "" && len(n.InstanceTypes) == 0 {
		n.InstanceTypes = []string{"t3.medium"}
	}
	if n.LaunchTemplate == nil {
		n.DiskSize = cmp.Or(n.DiskSize, new(20))
	}
	return l, r.chooseImage(n, l, n.launchRequest)
}

func (r *region) nextLaunch(n *nodegroup, in launchRequest) (*launch, error) {
	ref := in.LaunchTemplate
	if n.LaunchTemplate == nil && ref != nil {
		return nil, badParameter("A node group that was created without a launch template cannot be given one.")
	}
	if n.LaunchTemplate != nil && ref == nil {
		ref = &sourceTemplate{ID: n.LaunchTemplate.ID, Version: n.LaunchTemplate.Version}
	}
	l, err := r.readSource(n, ref)
	if err != nil {
		return nil, err
	}
	if sim.Deref(l.LaunchTemplate).ID != sim.Deref(n.LaunchTemplate).ID {
		return nil, badParameter("A node group can only move to another version of the launch template that it was created with.")
	}
	if older(n.cluster.Version, cmp.Or(in.Version, n.Version)) {
		return nil, badParameter("Requested Nodegroup Kubernetes version %s is newer than the Cluster Kubernetes version %s",
			in.Version, n.cluster.Version)
	}
	if err := r.chooseImage(n, l, in); err != nil {
		return nil, err
	}
	switch {
	case older(l.Version, n.Version):
		return nil, badParameter("Requested Nodegroup Kubernetes version %s is older than the current version %s", l.Version, n.Version)
	case n.AmiType != customAMI && l.Version == n.Version && older(l.ReleaseVersion, n.ReleaseVersion):
		return nil, badParameter("Requested Nodegroup release version %s is older than the current release version %s",
			l.ReleaseVersion, n.ReleaseVersion)
	}
	return l, nil
}

// managedName is the name of the template and the instance profile that EKS makes.
func (n *nodegroup) managedName() string { return "eks-" + n.id }

func (n *nodegroup) managedTags() map[string]string {
	return map[string]string{"eks:cluster-name": n.ClusterName, "eks:nodegroup-name": n.NodegroupName}
}

// addEKSSettings adds what EKS puts in its copy of a template.
func (r *region) addEKSSettings(n *nodegroup, data templateData) templateData {
	data.IamInstanceProfile = &instanceProfile{Name: n.managedName()}
	data.KeyName = cmp.Or(data.KeyName, sim.Deref(n.RemoteAccess).Key)
	own := []string{n.cluster.VPC.SecurityGroup}
	if len(data.securityGroupIDs()) == 0 { // EKS adds the cluster's group only if the user gives none.
		data.NetworkInterfaces = slices.Clone(data.NetworkInterfaces)
		if len(data.NetworkInterfaces) > 0 {
			data.NetworkInterfaces[0].Groups = own
		} else {
			data.SecurityGroupIDs = own
		}
	}
	if disks := r.images[data.ImageID].Disks; n.DiskSize != nil && len(disks) > 0 {
		data.BlockDevices = []blockDevice{{DeviceName: disks[len(disks)-1].Device, Ebs: &ebs{VolumeSize: n.DiskSize}}}
	}
	return data
}

// copyTemplate adds a version to EKS's own template, and checks that every
// instance type could be launched from it.
func (r *region) copyTemplate(n *nodegroup, l *launch) (number int, _ error) {
	if n.template == nil {
		n.template = &template{id: r.newID("lt"), name: n.managedName(), created: r.now, defaultVersion: 1, tags: n.managedTags()}
		n.template.creator = r.userARN()
		r.templates[n.template.id], r.instanceProfiles[n.managedName()] = n.template, true
	}
	v, err := r.addVersion(n.template, "", r.addEKSSettings(n, l.data))
	if err != nil {
		return 0, withCode("InvalidParameterException", err)
	}
	v.visible, n.launches[v.number] = r.now, l
	settings, err := r.changeSettings(r.defaultSettings(), n.groupSettings(v.number))
	for _, choice := range settings.choices() {
		if err == nil {
			_, err = r.resolveLaunch(settings, choice)
		}
	}
	return v.number, withCode("InvalidParameterException", err)
}

func (r *region) dropTemplate(n *nodegroup) {
	delete(r.templates, n.template.id)
	delete(r.instanceProfiles, n.managedName())
}

// setCurrentVersion makes DescribeNodegroup report a version of EKS's template.
func (n *nodegroup) setCurrentVersion(number int) {
	n.current, n.launchRequest = number, n.launches[number].launchRequest
}
