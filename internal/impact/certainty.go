package impact

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// certainty says whether a pod fits new nodes, or else which unknown decides that.
type certainty int

// The values are ordered from worst to best.
const (
	never                certainty = iota
	dependsOnType                  // On which machine type the cloud launches.
	dependsOnUnconfirmed           // On whether a provisioner can launch a node that it is not known to have.
	dependsOnUncertain             // On whether new nodes get the uncertain labels and resources.
	dependsOnZone                  // On which zones get the new nodes.
	always
)

// reportUncertain reports a pod whose place depends on something that cannot be known.
func (c *check) reportUncertain(p *affectedPod, fit certainty) {
	switch fit {
	case dependsOnType:
		p.report(v1.NotSimulated, "fits only if the cloud launches the right ones of the machine types",
			"list only machine types that suit it")
	case dependsOnUnconfirmed:
		p.reportUnconfirmed(p.provisioners[0])
	case dependsOnUncertain:
		p.report(v1.NotSimulated,
			"its fit depends on "+describeUncertain(p.Object.Spec, c.groups...)+", which new nodes may or may not get", uncertainFix)
	default:
		p.report(v1.NotSimulated, "fits only if the cloud puts a new node in the right zone",
			"make the size a multiple of the number of zones, or raise size.max")
	}
}

const uncertainFix = "put a label in the pool's labels, or check that whatever provides it will do so on new nodes"

// describeUncertain names the uncertain labels and resources that a pod asks for, or all of them if it asks
// for none.
func describeUncertain(spec *corev1.PodSpec, groups ...*nodeGroup) string {
	used := usedKeys{}
	used.addPod(spec)
	var asked, others []string
	add := func(kind, name string) {
		if used[name] {
			asked = append(asked, kind+name)
		} else {
			others = append(others, kind+name)
		}
	}
	for _, g := range groups {
		for _, key := range g.uncertainLabels {
			add("the label ", key)
		}
		for name := range g.uncertainResources {
			add("the resource ", string(name))
		}
	}
	if len(asked) == 0 {
		asked = others
	}
	slices.Sort(asked)
	return strings.Join(slices.Compact(asked), " and ")
}
