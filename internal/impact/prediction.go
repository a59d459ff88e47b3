package impact

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/lists"
)

// maxNodes is the size of the largest cluster that Kubernetes supports.
const maxNodes = 5000

// prediction is what can be said about the nodes that a group will launch. It is empty if there will be none.
type prediction struct {
	// templatesByType holds the corrected templates, indexed by machine type and then by zone. Elsewhere a type
	// or a zone is its index here.
	templatesByType [][]*corev1.Node
	// worstTypes holds the types that are worth simulating: pods that fit each of these fit the others too.
	worstTypes []int
	// surgeTemplates holds those types' templates. It is also set for a rerun whose end state needs no more nodes.
	surgeTemplates [][]*corev1.Node
	// typesUnchanged says that the group could launch these types before the change too.
	typesUnchanged bool
	// distributions are the ways in which the cloud may spread the nodes over the zones.
	distributions []zoneDistribution
	// launchCount is how many nodes are launched without any autoscaling.
	launchCount int

	// sampleNodes are the present nodes that new ones are predicted from.
	sampleNodes []*corev1.Node
	// New nodes may or may not get these labels and resources.
	uncertainLabels    []string
	uncertainResources corev1.ResourceList
}

func (c *check) predict(g *nodeGroup, used usedKeys) prediction {
	if g.Scaling.SizedToPods != nil {
		return prediction{}
	}
	pr := prediction{launchCount: min(max(g.Scaling.Count-len(g.kept), 0), maxNodes), sampleNodes: lists.Filter(g.present, cluster.NodeReady)}
	if len(pr.sampleNodes) == 0 {
		pr.sampleNodes = g.present
	}
	if len(g.Templates) == 0 && pr.launchCount > 0 {
		g.findings.add(v1.NotSimulated, g.Name, 0, "nothing is known of its new nodes, so they are taken to be like the present ones",
			"name the machineTypes, or check by hand that the pods will fit")
		g.Templates = g.templatesFromNodes(pr.sampleNodes)
	}
	limit := min(max(g.Scaling.Max-len(g.kept), pr.launchCount), maxNodes)
	if len(g.Templates) == 0 || (limit == 0 && !g.resumesRoll()) {
		return prediction{}
	}

	templates := c.correctTemplates(g, &pr, used)
	if limit == 0 {
		return prediction{surgeTemplates: byMachineType(templates)}
	}
	pr.templatesByType = byMachineType(templates)
	pr.uncertainResources = g.uncertainResourcesOf(slices.Concat(pr.templatesByType...), pr.sampleNodes, used)
	pr.worstTypes = worstTypes(pr.templatesByType, used)
	if slices.ContainsFunc(c.moving, (*affectedPod).HasPodAffinity) {
		pr.worstTypes = withLargestTypes(pr.worstTypes, len(pr.templatesByType))
	}
	for _, typeIndex := range pr.worstTypes {
		pr.surgeTemplates = append(pr.surgeTemplates, pr.templatesByType[typeIndex])
	}
	pr.typesUnchanged = g.SameTypes || all(g.Templates, func(template corev1.Node) bool {
		return slices.ContainsFunc(g.present, func(node *corev1.Node) bool { return machineType(node) == machineType(&template) })
	})
	pr.distributions = g.distribute(pr.templatesByType[0], pr.launchCount, limit)
	return pr
}

// correctTemplates returns the group's templates as its sample nodes correct them. It records the labels
// that stay uncertain in pr.
func (c *check) correctTemplates(g *nodeGroup, pr *prediction, used usedKeys) []corev1.Node {
	external := lists.Filter(g.externalLabels(pr.sampleNodes), func(key string) bool { return used[key] })
	static := c.staticPods(pr.sampleNodes)
	templates := slices.Clone(g.Templates)
	for i := range templates {
		template := &templates[i]
		template.Status.Allocatable = g.correctAllocatable(template, pr.sampleNodes)
		for _, pod := range static {
			reserve(template.Status.Allocatable, pod)
		}
		template.Labels = map[string]string{}
		maps.Copy(template.Labels, g.Templates[i].Labels)
		for _, key := range external {
			if value, ok := g.inferLabel(key, template, pr.sampleNodes); ok {
				template.Labels[key] = value
			} else if !slices.Contains(pr.uncertainLabels, key) {
				pr.uncertainLabels = append(pr.uncertainLabels, key)
			}
		}
	}
	return templates
}

// typeOf returns a present node's machine type, or the smallest if the group does not launch that one in the zone.
func (pr *prediction) typeOf(node *corev1.Node, zone int) int {
	isItsType := func(templates []*corev1.Node) bool { return machineType(templates[zone]) == machineType(node) }
	return max(slices.IndexFunc(pr.templatesByType, isItsType), 0)
}

func (pr *prediction) hasUncertainty() bool {
	return len(pr.uncertainLabels)+len(pr.uncertainResources) > 0
}

// withUncertain returns a template that did get the uncertain resources, and the uncertain labels as the
// model node has them.
func (pr *prediction) withUncertain(template, model *corev1.Node) *corev1.Node {
	node := *template
	node.Labels, node.Status.Allocatable = maps.Clone(template.Labels), corev1.ResourceList{}
	maps.Copy(node.Status.Allocatable, pr.uncertainResources)
	maps.Copy(node.Status.Allocatable, template.Status.Allocatable)
	for _, key := range pr.uncertainLabels {
		if !hasLabel(template, key) && hasLabel(model, key) {
			node.Labels[key] = model.Labels[key]
		}
	}
	return &node
}

// sampleNode returns each of the sample nodes in turn, or a blank node if there are none.
func (pr *prediction) sampleNode(turn int) *corev1.Node {
	if len(pr.sampleNodes) == 0 {
		return &corev1.Node{}
	}
	return pr.sampleNodes[turn%len(pr.sampleNodes)]
}

// maxLabelSamples bounds how many sets of values are tried for the uncertain labels.
const maxLabelSamples = 32

// labelSamples returns one sample node for each set of values that the uncertain labels have.
func (pr *prediction) labelSamples() []*corev1.Node {
	if !pr.hasUncertainty() {
		return nil
	}
	if len(pr.sampleNodes) == 0 {
		return []*corev1.Node{{}}
	}
	var distinct []*corev1.Node
	for _, node := range pr.sampleNodes {
		same := func(other *corev1.Node) bool {
			return all(pr.uncertainLabels, func(key string) bool { return node.Labels[key] == other.Labels[key] })
		}
		if len(distinct) < maxLabelSamples && !slices.ContainsFunc(distinct, same) {
			distinct = append(distinct, node)
		}
	}
	return distinct
}
