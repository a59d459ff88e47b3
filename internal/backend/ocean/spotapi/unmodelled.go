package spotapi

import (
	"slices"

	"github.com/poolwright/poolwright/internal/lists"
)

// Unmodelled returns Spot's names for the settings that were read and that a pool has no field for.
func (s *LaunchSpec) Unmodelled() []string {
	var names []string
	var walk func(prefix string, whole, known object)
	walk = func(prefix string, whole, known object) {
		for key, value := range whole {
			name := prefix + key
			_, hasField := known[key]
			block, nested := known[key].(object)
			all, _ := value.(object)
			switch {
			case name == "images", name == "instanceTypesFilters", name == "ephemeralStorage":
				names = append(names, name)
			case nested:
				walk(name+".", all, block)
			case !hasField && value != "" && !slices.Contains(omittedIfZero, name):
				names = append(names, name)
			}
		}
	}
	walk("", pruned(s.whole), s.known)
	for _, device := range s.BlockDevices {
		ebs := device.EBS
		if ebs == nil || ebs.SnapshotID != "" || len(ebs.DynamicVolumeSize)+len(ebs.DynamicIOPS) > 0 ||
			(ebs.DeleteOnTermination != nil && !*ebs.DeleteOnTermination) {
			names = append(names, "blockDeviceMappings["+device.DeviceName+"]")
		}
	}
	return lists.Sorted(names)
}

// omittedIfZero lists the keys that may lack a known field and are still not unmodelled:
// they are read-only, or their field is left out of the JSON when it is zero.
var omittedIfZero = []string{"createdAt", "restrictScaleDown", "rootVolumeSize", "resourceLimits.minInstanceCount"}
