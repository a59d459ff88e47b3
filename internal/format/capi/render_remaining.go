package capi

import (
	"reflect"
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// noteRemaining adds a note for each field that was not rendered, unless it has its default.
func (r *renderer) noteRemaining() {
	blank := v1.NewWorkerPool("", v1.PoolSpec{})
	blank.Spec.SetBlock(v1.NewBlock(v1.Locator{Place: v1.Place{Backend: r.pool.Identity().Backend}}))
	blank.Default()
	for _, field := range changed(r.remaining, &blank.Spec) {
		reason := "Cluster API has no such setting here"
		if r.withoutTemplate() && inTemplate(strings.TrimPrefix(field, r.block+".")) {
			reason = noTemplate
		}
		if field == r.block+".profile" || field == r.block+".roleARN" {
			reason = "Cluster API takes its credentials from the cluster's identityRef"
		}
		r.leaveOut(field, reason)
	}
}

// inTemplate reports whether a field of the backend block needs a launch template.
func inTemplate(field string) bool {
	name, _, _ := strings.Cut(field, ".")
	switch name {
	case "securityGroups", "volumes", "launchTemplate", "sshKeyName", "capacityReservation":
		return true
	default:
		return false
	}
}

// changed returns the paths of the fields that are set, and not to their defaults.
func changed[T any](value, defaults T) []string {
	return changedIn(reflect.ValueOf(value), reflect.ValueOf(defaults), "")
}

func changedIn(value, defaults reflect.Value, path string) (paths []string) {
	kind := value.Type()
	empty := (kind.Kind() == reflect.Slice || kind.Kind() == reflect.Map) && value.Len() == 0
	switch {
	case empty || value.IsZero() || reflect.DeepEqual(value.Interface(), defaults.Interface()):
		return nil
	case kind.Kind() == reflect.Pointer && isBlock(kind.Elem()):
		if defaults.IsNil() {
			defaults = reflect.New(kind.Elem())
		}
		return changedIn(value.Elem(), defaults.Elem(), path)
	case !isBlock(kind):
		return []string{path}
	}
	for i := range kind.NumField() {
		if name, _, _ := strings.Cut(kind.Field(i).Tag.Get("json"), ","); name != "-" {
			paths = append(paths, changedIn(value.Field(i), defaults.Field(i), strings.Trim(path+"."+name, "."))...)
		}
	}
	return paths
}

// isBlock is true for the structs of api/v1, and false for those such as Duration that a file writes as one value.
func isBlock(kind reflect.Type) bool {
	return kind.Kind() == reflect.Struct && kind.PkgPath() == reflect.TypeFor[v1.PoolSpec]().PkgPath()
}
