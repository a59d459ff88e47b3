package terraform

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/poolwright/poolwright/internal/lists"
)

// instanceKey matches the [0] or ["web"] of an address.
var instanceKey = regexp.MustCompile(`\[(?:\d+|"(?:[^"\\]|\\.)*")\]`)

// localName returns a resource's address within its module, without its key.
func (r Resource) localName() string {
	return instanceKey.ReplaceAllString(strings.TrimPrefix(strings.TrimPrefix(r.Address, r.Module), "."), "")
}

// key returns a resource's own key, with its brackets, or "".
func (r Resource) key() string {
	return instanceKey.FindString(strings.TrimPrefix(r.Address, r.Module))
}

// expressions returns a resource's arguments as its code has them, which leaves out dynamic blocks. It is nil if the plan lacks them.
func (p *Plan) expressions(r Resource) map[string]*tfjson.Expression {
	return p.code(r).Expressions
}

// code returns a resource's block, which is empty if the plan lacks it.
func (p *Plan) code(r Resource) tfjson.ConfigResource {
	if p.root == nil {
		var config tfjson.Config
		p.root = &tfjson.ConfigModule{}
		if json.Unmarshal(p.configuration, &config) == nil && config.RootModule != nil {
			p.root, p.providers = config.RootModule, config.ProviderConfigs
		}
	}
	module := p.root
	for call := range strings.SplitSeq("."+instanceKey.ReplaceAllString(r.Module, ""), ".module.") {
		if call == "" || call == "." {
			continue
		}
		if module.ModuleCalls[call] == nil || module.ModuleCalls[call].Module == nil {
			return tfjson.ConfigResource{}
		}
		module = module.ModuleCalls[call].Module
	}
	for _, resource := range module.Resources {
		if resource != nil && resource.Address == r.localName() {
			return *resource
		}
	}
	return tfjson.ConfigResource{}
}

var awsRegion = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)

// providerRegion returns the region of a resource's AWS provider, if that is written out, or is a root variable that is not sensitive.
func (p *Plan) providerRegion(r Resource) string {
	key := p.code(r).ProviderConfigKey
	provider := p.providers[key]
	if provider == nil || provider.Expressions["region"] == nil || provider.Expressions["region"].ExpressionData == nil {
		return ""
	}
	expression := provider.Expressions["region"]
	region, _ := expression.ConstantValue.(string)
	if len(expression.References) == 1 && provider.ModuleAddress == "" {
		name, isVariable := strings.CutPrefix(expression.References[0], "var.")
		var given map[string]tfjson.PlanVariable
		declared := p.root.Variables[name]
		if isVariable && declared != nil && !declared.Sensitive && json.Unmarshal(p.variables, &given) == nil {
			region, _ = given[name].Value.(string)
		}
	}
	// A plan does not show what an expression does with its variable, so one that is no region has gone into a lookup.
	return awsRegion.FindString(region)
}

var regionalARN = regexp.MustCompile(`^arn:[a-z-]+:(?:ec2|eks|autoscaling):([a-z0-9-]+):`)

// regionBeside returns the region of what exists already under a resource's provider, such as its cluster or its subnets,
// if they agree. It is for a provider whose region the plan does not show, as when the environment gives it.
func (p *Plan) regionBeside(r Resource) (region string) {
	provider := p.code(r).ProviderConfigKey
	for _, other := range p.resources {
		arn := regionalARN.FindStringSubmatch(other.Before.Get("arn").text())
		switch {
		case provider == "" || arn == nil || arn[1] == region || p.code(other).ProviderConfigKey != provider:
		case region != "":
			return ""
		default:
			region = arn[1]
		}
	}
	return region
}

// isUnset reports an argument that a resource's code is known to leave out, and that so gets the cloud's default.
func (p *Plan) isUnset(r Resource, argument string) bool {
	expressions := p.expressions(r)
	return expressions != nil && expressions[argument] == nil
}

// refersTo reports whether the code of a resource names another in its module.
func (p *Plan) refersTo(r, other Resource) bool {
	return r.Module == other.Module && mentions(p.expressions(r), other.localName())
}

func mentions(expressions map[string]*tfjson.Expression, name string) bool {
	for _, expression := range expressions {
		if expression == nil || expression.ExpressionData == nil {
			continue
		}
		inBlock := slices.ContainsFunc(expression.NestedBlocks, func(block map[string]*tfjson.Expression) bool { return mentions(block, name) })
		if inBlock || slices.ContainsFunc(expression.References, func(reference string) bool { return isWithin(reference, name) }) {
			return true
		}
	}
	return false
}

// linked picks the resource that r uses, out of those whose ID is unknown until apply.
func (p *Plan) linked(r Resource, candidates []Resource) (found Resource, ok bool) {
	for _, fits := range []func(Resource) bool{
		func(other Resource) bool { return p.refersTo(r, other) },
		func(other Resource) bool { return other.Module == r.Module },
		func(other Resource) bool { return other.key() == r.key() },
	} {
		if narrowed := lists.Filter(candidates, fits); len(narrowed) > 0 {
			candidates = narrowed
		}
	}
	if len(candidates) != 1 {
		return Resource{}, false
	}
	// One in another module is more likely to be its own neighbour's, unless r is handed it as a variable.
	return candidates[0], candidates[0].Module == r.Module || len(p.ofTypeIn(candidates[0].Module, r.Type)) == 0
}

func (p *Plan) ofTypeIn(module, resourceType string) []Resource {
	return lists.Filter(p.ofType(resourceType), func(r Resource) bool { return r.Module == module })
}
