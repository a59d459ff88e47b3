package terraform

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/poolwright/poolwright/internal/lists"
)

// Plan is what the check needs of the output of "terraform show -json PLANFILE".
type Plan struct {
	// resources are those of the types that some reader uses. Those that only the prior state has, as after -target, are NoOp.
	resources []Resource
	// configuration stays encoded, since it is large and seldom needed. root and providers are its parts, once it is.
	configuration json.RawMessage
	root          *tfjson.ConfigModule
	providers     map[string]*tfjson.ProviderConfig
	variables     json.RawMessage
	secrets       secrets
	needsCluster  bool
}

// NeedsCluster is false for a plan that at most adds node groups. Any snapshot then does for [Changes], even an empty one.
func (p *Plan) NeedsCluster() bool { return p.needsCluster }

// planFile stands in for tfjson.Plan, which would decode every resource of an estate three times over, and lacks "errored".
type planFile struct {
	FormatVersion   string                            `json:"format_version"`
	PlannedValues   present                           `json:"planned_values"`
	ResourceChanges []ifUsed[tfjson.ResourceChange]   `json:"resource_changes"`
	DeferredChanges []deferredChange                  `json:"deferred_changes"`
	PriorState      struct{ Values stateValuesField } `json:"prior_state"`
	Configuration   json.RawMessage                   `json:"configuration"`
	Variables       json.RawMessage                   `json:"variables"`
	Errored         bool                              `json:"errored"`

	// These tell other files from a plan.
	Values  present `json:"values"`
	Lineage present `json:"lineage"`
	Level   present `json:"@level"`
}

type deferredChange struct {
	ResourceChange ifUsed[tfjson.ResourceChange] `json:"resource_change"`
}

type stateValuesField struct {
	RootModule stateModule `json:"root_module"`
}

type stateModule struct {
	Address      string                         `json:"address"`
	Resources    []ifUsed[tfjson.StateResource] `json:"resources"`
	ChildModules []stateModule                  `json:"child_modules"`
}

// present says that a key is there, whatever it holds.
type present bool

func (p *present) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

// ifUsed decodes a resource only if some reader uses its type.
type ifUsed[T any] struct{ resource *T }

func (u *ifUsed[T]) UnmarshalJSON(data []byte) error {
	var header struct{ Type string }
	if err := json.Unmarshal(data, &header); err != nil {
		return err
	}
	if header.Type == "" {
		return errNoType
	}
	if !isUsed(header.Type) {
		return nil
	}
	return json.Unmarshal(data, &u.resource)
}

var errNoType = errors.New("one of its resources has no type")

func newPlan(file *planFile) (*Plan, error) {
	p := &Plan{configuration: file.Configuration, variables: file.Variables, secrets: secrets{}}
	for _, entry := range file.ResourceChanges {
		if err := p.addChange(entry.resource, false); err != nil {
			return nil, err
		}
	}
	for _, entry := range file.DeferredChanges {
		if err := p.addChange(entry.ResourceChange.resource, true); err != nil {
			return nil, err
		}
	}
	planned := map[string]bool{}
	for _, r := range p.resources {
		planned[r.Address] = true
		p.needsCluster = p.needsCluster || mayReachPods(r)
	}
	p.addState(file.PriorState.Values.RootModule, planned)
	return p, nil
}

func (p *Plan) addChange(entry *tfjson.ResourceChange, deferred bool) error {
	if entry == nil {
		return nil
	}
	change := entry.Change
	if change == nil || len(change.Actions) == 0 {
		return fmt.Errorf("%s has no actions", entry.Address)
	}
	r := Resource{
		Address: entry.Address, Type: entry.Type, Module: entry.ModuleAddress, Action: actionOf(change.Actions),
		Before: Value{data: change.Before, sensitive: change.BeforeSensitive, secrets: p.secrets},
		After:  Value{data: change.After, unknown: change.AfterUnknown, sensitive: change.AfterSensitive, secrets: p.secrets},
		Data:   entry.Mode == tfjson.DataResourceMode, Deposed: entry.DeposedKey,
		Deferred: deferred, reason: entry.ActionReason, replacedBy: attributeNames(change.ReplacePaths),
	}
	needsBefore, needsAfter := r.Action == Update || r.Action.Deletes(), r.Action == Update || r.Action.Replaces()
	if !deferred && ((needsBefore && r.Before.Null()) || (needsAfter && r.After.Null())) {
		return fmt.Errorf("%s lacks its values before or after the change", entry.Address)
	}
	p.resources = append(p.resources, r)
	return nil
}

// attributeNames turns paths such as ["launch_template", 0, "id"] into those of Value.Get.
func attributeNames(paths []any) []string {
	var names []string
	for _, path := range paths {
		steps, _ := path.([]any)
		var parts []string
		for _, step := range steps {
			if part, isName := step.(string); isName {
				parts = append(parts, part)
			}
		}
		names = append(names, strings.Join(parts, "."))
	}
	return names
}

func (p *Plan) addState(module stateModule, planned map[string]bool) {
	for _, entry := range module.Resources {
		state := entry.resource
		if state == nil || planned[state.Address] || state.DeposedKey != "" {
			continue
		}
		value := Value{data: state.AttributeValues, secrets: p.secrets}
		_ = json.Unmarshal(state.SensitiveValues, &value.sensitive) // It is valid JSON, or absent.
		p.resources = append(p.resources, Resource{
			Address: state.Address, Type: state.Type, Module: module.Address, Before: value, After: value,
			Data: state.Mode == tfjson.DataResourceMode,
		})
	}
	for _, child := range module.ChildModules {
		p.addState(child, planned)
	}
}

// ofType returns the resources and data sources of some types, changed or not. A reader must list those among its types or uses.
func (p *Plan) ofType(types ...string) []Resource {
	return lists.Filter(p.resources, func(r Resource) bool { return slices.Contains(types, r.Type) })
}
