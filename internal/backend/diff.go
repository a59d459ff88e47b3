package backend

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// Diff returns what differs between a live resource, nil if there is none,
// and the desired one. The changes have no effects yet.
func Diff(live *Observed, want Desired) []Change {
	if live == nil {
		live = &Observed{}
	}
	from, to := flatten(live.Object), flatten(want.Object)
	var changes []Change
	for _, path := range mergeOrder(to.order, from.order) {
		change := Change{Path: path, From: from.values[path], To: to.values[path]}
		switch {
		case reflect.DeepEqual(change.From, change.To), to.omitted[path]:
		case ignored(change, want), implied(change, *live, want):
		default:
			changes = append(changes, withoutSecrets(change))
		}
	}
	return changes
}

// Values returns an object's values by path, as Diff sees them.
func Values(object v1.Object) map[string]any {
	return flatten(object).values
}

// ignored reports a change that only removes a key which another system owns.
func ignored(change Change, want Desired) bool {
	key, isTag := strings.CutPrefix(change.Path, "tags.")
	return isTag && change.To == nil && want.Pool() != nil && want.Pool().Spec.Ignore.Tags.Match(key)
}

// implied reports a tag that changes only because another field does. The
// plan shows that field; drift in the tag itself still shows.
func implied(change Change, live Observed, want Desired) bool {
	key, isTag := strings.CutPrefix(change.Path, "tags.")
	is := func(value any, tags map[string]string) bool {
		tag, ok := tags[key]
		return (ok && value == tag) || (!ok && value == nil)
	}
	return isTag && is(change.From, live.ImpliedTags) && is(change.To, want.ImpliedTags)
}

// mergeOrder returns the paths of both lists. One that only the second has
// goes after the path that it follows there.
func mergeOrder(first, second []string) []string {
	merged, next := slices.Clone(first), 0
	for _, path := range second {
		if at := slices.Index(merged, path); at >= 0 {
			next = at + 1
		} else {
			merged = slices.Insert(merged, next, path)
			next++
		}
	}
	return merged
}

// flat is an object as a set of leaves. A leaf is a scalar, a whole list, or
// one entry of a map; zero values are absent.
type flat struct {
	order   []string
	values  map[string]any
	omitted map[string]bool
}

func flatten(object v1.Object) *flat {
	f := &flat{values: map[string]any{}, omitted: map[string]bool{}}
	if object != nil {
		f.walk("", reflect.ValueOf(object).Elem())
	}
	return f
}

func (f *flat) walk(path string, value reflect.Value) {
	if value.IsZero() {
		return
	}
	// A pointer to zero is a value that was set, so it gets past the test above.
	value = reflect.Indirect(value)
	switch {
	case value.Kind() == reflect.Struct && !isLeaf(value):
		f.walkFields(path, value)
	case value.Kind() == reflect.Map:
		entries := map[string]reflect.Value{}
		for key, entry := range value.Seq2() {
			entries[key.String()] = entry
		}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			f.add(join(path, key), plain(entries[key]))
		}
	case value.Kind() != reflect.Slice || value.Len() > 0:
		f.add(path, plain(value))
	}
}

func (f *flat) walkFields(path string, value reflect.Value) {
	for i, field := range fieldsOf(value.Type()) {
		switch name, mode, child := field.name, field.mode, value.Field(i); {
		case mode == "-", mode == "" && child.IsZero():
		case mode == "inline":
			f.walk(path, child)
		case mode == "secret":
			f.addSecrets(join(path, name), child.Interface().(map[string]string))
		case mode == "always":
			f.add(join(path, name), plain(child))
		case mode == "ifset" && child.IsZero():
			f.omitted[join(path, name)] = true
		default:
			f.walk(join(path, name), child)
		}
	}
}

// fieldTags are a field's name in JSON, and its "diff" tag.
type fieldTags struct{ name, mode string }

// tagsByType holds the []fieldTags of each struct type, since reading tags is slow.
var tagsByType sync.Map

func fieldsOf(t reflect.Type) []fieldTags {
	if known, ok := tagsByType.Load(t); ok {
		return known.([]fieldTags)
	}
	var fields []fieldTags
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		mode := field.Tag.Get("diff")
		if field.Anonymous && mode != "-" {
			mode = "inline"
		}
		fields = append(fields, fieldTags{name, mode})
	}
	tagsByType.Store(t, fields)
	return fields
}

func (f *flat) addSecrets(path string, entries map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		f.add(join(path, key), asSecret(entries[key]))
	}
}

func (f *flat) add(path string, value any) {
	f.order = append(f.order, path)
	f.values[path] = value
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

func isLeaf(value reflect.Value) bool {
	switch value.Interface().(type) {
	case metav1.Duration, intstr.IntOrString, fmt.Stringer:
		return true
	}
	return false
}

// plain returns a value in the few types that JSON has, so that every output
// format can show it.
func plain(value reflect.Value) any {
	switch leaf := value.Interface().(type) {
	case metav1.Duration:
		return leaf.Duration.String()
	case intstr.IntOrString:
		if leaf.Type == intstr.String {
			return leaf.StrVal
		}
		return int64(leaf.IntVal)
	case fmt.Stringer:
		return leaf.String()
	}
	switch {
	case value.Kind() == reflect.Slice:
		items := make([]any, value.Len())
		for i := range items {
			items[i] = plain(value.Index(i))
		}
		return items
	case value.Kind() == reflect.Struct:
		fields := &flat{values: map[string]any{}, omitted: map[string]bool{}}
		fields.walkFields("", value)
		return fields.values
	case value.Kind() == reflect.String:
		return value.String()
	case value.CanInt():
		return value.Int()
	default:
		return value.Interface()
	}
}
