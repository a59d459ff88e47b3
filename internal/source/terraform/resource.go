package terraform

import (
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/lists"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
)

// Resource is one instance of a resource or data source, with what the plan does to it.
type Resource struct {
	Address, Type string
	// Module is the address of its module instance, or "" in the root module.
	Module string
	Action Action
	// Before is null for what is created, and After for what is deleted or forgotten.
	Before, After Value
	// Data marks a data source.
	Data bool
	// Deposed is the key of a leftover of an earlier replacement, which shares its address with its replacement.
	Deposed string
	// Deferred says that the change is left to a later plan.
	Deferred bool

	reason tfjson.ActionReason
	// replacedBy names the attributes that force its replacement.
	replacedBy []string
}

// Action is what a plan does to a resource.
type Action int

// The actions.
const (
	NoOp Action = iota
	Create
	Update
	Delete
	// DeleteThenCreate and CreateThenDelete are replacements, the second under create_before_destroy.
	DeleteThenCreate
	CreateThenDelete
	// Forget takes it out of the state, and its nodes stay. CreateAndForget also makes a new one.
	Forget
	CreateAndForget
	// unknownAction is one that a later release of Terraform has added.
	unknownAction
)

func actionOf(actions tfjson.Actions) Action {
	switch {
	case actions.NoOp() || actions.Read():
		return NoOp
	case actions.Create():
		return Create
	case actions.Update():
		return Update
	case actions.Delete():
		return Delete
	case actions.DestroyBeforeCreate():
		return DeleteThenCreate
	case actions.CreateBeforeDestroy():
		return CreateThenDelete
	case actions.Forget():
		return Forget
	case len(actions) == 2 && slices.Contains(actions, tfjson.ActionCreate) && slices.Contains(actions, tfjson.ActionForget):
		return CreateAndForget // Terraform and OpenTofu differ in the order.
	default:
		return unknownAction
	}
}

// Replaces reports whether the resource is deleted and made again, in either order.
func (a Action) Replaces() bool { return a == DeleteThenCreate || a == CreateThenDelete }

// Deletes reports whether the present resource goes, with or without a replacement.
func (a Action) Deletes() bool { return a == Delete || a.Replaces() }

// Creates reports whether a new resource is made, with or without deleting an old one.
func (a Action) Creates() bool { return a == Create || a == CreateAndForget || a.Replaces() }

// Changed reports whether any of these attributes changes, or may.
func (r Resource) Changed(paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return !r.Before.Get(path).Equal(r.After.Get(path)) })
}

// fields returns those of some attributes that change. Name only attributes that hold no secret unless they are marked.
func (r Resource) fields(effect backend.Effect, paths ...string) []backend.Change {
	if r.Action != Update && !r.Action.Replaces() {
		return nil
	}
	var fields []backend.Change
	for _, path := range paths {
		if r.Changed(path) {
			fields = append(fields, field(path, r.Before.Get(path), r.After.Get(path), effect))
		}
	}
	return fields
}

// withCauses adds to a replacement's fields whatever else forces it, and leaves out what turns unknown only because of it.
func (r Resource) withCauses(fields []backend.Change) []backend.Change {
	if !r.Action.Replaces() {
		return fields
	}
	fields = lists.Filter(fields, func(f backend.Change) bool {
		return r.After.Get(f.Path).Known() || slices.Contains(r.replacedBy, f.Path)
	})
	for _, path := range r.replacedBy {
		if !slices.ContainsFunc(fields, func(f backend.Change) bool { return f.Path == path }) {
			fields = append(fields, undisclosed(path, backend.Replace))
		}
	}
	return fields
}

func field(path string, before, after Value, effect backend.Effect) backend.Change {
	changed := undisclosed(path, effect)
	if before.Sensitive() || after.Sensitive() { // A mark on one side is often missing from the other.
		changed.Note = "changed (sensitive value)"
	} else {
		changed.From, changed.To = before.shown(), after.shown()
	}
	return changed
}

// undisclosed says that an attribute changes, and leaves out its values, which may hold a secret that is not marked.
func undisclosed(path string, effect backend.Effect) backend.Change {
	return backend.Change{Path: path, Disruption: backend.Disruption{Effect: effect}}
}

// newChange returns a change with the resource's names and action, for a reader to fill in.
func (r Resource) newChange(cloudName string) source.Change {
	change := source.Change{Kind: r.Type, Name: r.Address, CloudName: cloudName, Action: plan.None}
	switch {
	case r.Action.Replaces():
		change.Action = plan.Replace
	case r.Action.Creates():
		change.Action = plan.Create
	case r.Action == Update:
		change.Action = plan.Update
	case r.Action == Delete:
		change.Action = plan.Delete
	}
	if r.Deposed != "" {
		change.Name += ":deposed:" + r.Deposed
		change.Notes = append(change.Notes, "this is left over from an earlier replacement that did not finish")
	}
	if r.Action == Forget || r.Action == CreateAndForget {
		change.Notes = append(change.Notes, "the present one only leaves the state, and its nodes stay")
	}
	if reason := replaceReasons[r.reason]; reason != "" {
		change.Notes = append(change.Notes, "it is replaced because "+reason)
	}
	return change
}

// replaceReasons are those that no attribute shows.
var replaceReasons = map[tfjson.ActionReason]string{
	tfjson.ActionReasonReplaceBecauseTainted: "Terraform has it marked as tainted",
	tfjson.ActionReasonReplaceByRequest:      "-replace names it",
	tfjson.ActionReasonReplaceByTriggers:     "of replace_triggered_by",
}
