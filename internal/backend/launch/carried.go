package launch

import (
	"encoding/base64"
	"reflect"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/lists"
)

// modelled lists the template settings that a pool's fields stand for.
var modelled = []string{
	"ImageId", "InstanceType", "UserData", "KeyName", "Monitoring", "IamInstanceProfile", "SecurityGroups", "SecurityGroupIds",
	"InstanceRequirements", "InstanceMarketOptions", "Placement.GroupName", "TagSpecifications",
	"MetadataOptions.HttpTokens", "MetadataOptions.HttpPutResponseHopLimit", "MetadataOptions.InstanceMetadataTags",
	"CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId",
	"BlockDeviceMappings.DeviceName", "BlockDeviceMappings.Ebs.VolumeSize", "BlockDeviceMappings.Ebs.VolumeType",
	"BlockDeviceMappings.Ebs.Iops", "BlockDeviceMappings.Ebs.Throughput", "BlockDeviceMappings.Ebs.Encrypted",
	"BlockDeviceMappings.Ebs.KmsKeyId", "BlockDeviceMappings.Ebs.DeleteOnTermination",
	"NetworkInterfaces.DeviceIndex", "NetworkInterfaces.NetworkCardIndex", "NetworkInterfaces.Groups", "NetworkInterfaces.InterfaceType",
	"NetworkInterfaces.AssociatePublicIpAddress", "NetworkInterfaces.DeleteOnTermination",
}

// Carried returns EC2's names for the version's settings that the format does not model.
func (v *Version) Carried() []string {
	names := SettingNames(v.Data, modelled...)
	for _, spec := range v.Data.TagSpecifications {
		if hasOthersTags(v.Data, spec) {
			names = append(names, "TagSpecifications."+string(spec.ResourceType))
		}
	}
	if slices.ContainsFunc(v.Data.NetworkInterfaces, func(nic networkInterface) bool { return !isPrimary(nic) && !isEFA(nic) }) {
		names = append(names, "NetworkInterfaces")
	}
	if metadataTags(v.Data) == ec2types.LaunchTemplateInstanceMetadataTagsStateEnabled {
		names = append(names, "MetadataOptions.InstanceMetadataTags")
	}
	outlivesInstance := func(m deviceMapping) bool { return same(orZero(m.Ebs).DeleteOnTermination, aws.Bool(false)) }
	if slices.ContainsFunc(v.Data.BlockDeviceMappings, outlivesInstance) {
		names = append(names, "BlockDeviceMappings.Ebs.DeleteOnTermination")
	}
	return lists.SortedSet(names)
}

// SettingNames returns the dotted names of the fields that are set in one of the SDK's structs.
// It skips the exceptions and all below them. False and 0 count as not set.
func SettingNames[T any](settings *T, except ...string) []string {
	var names []string
	var walk func(name string, value reflect.Value)
	walk = func(name string, value reflect.Value) {
		value = reflect.Indirect(value)
		switch {
		case !value.IsValid() || value.IsZero() || slices.Contains(except, name):
		case value.Kind() == reflect.Slice:
			for _, item := range value.Seq2() {
				walk(name, item)
			}
		case value.Kind() == reflect.Struct:
			if name != "" {
				name += "."
			}
			for field, child := range value.Fields() {
				if field.IsExported() {
					walk(name+field.Name, child)
				}
			}
		default:
			names = append(names, name)
		}
	}
	walk("", reflect.ValueOf(settings))
	return lists.SortedSet(names)
}

// UserData returns the version's user data, byte for byte. It may be empty.
func (v *Version) UserData() bootstrap.Redacted {
	// EC2 stores nothing that is not base64.
	content, _ := base64.StdEncoding.DecodeString(aws.ToString(v.Data.UserData))
	return bootstrap.Redact(content)
}
