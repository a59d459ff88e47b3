package protobuf

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// Mask names some fields of a message. One that has a Mask of its own stands for those fields within it.
type Mask map[protowire.Number]Mask

// NewMask takes paths of Go fields, as in "Spec.Containers.Env", and panics if the type has no such field.
func NewMask[Message any](paths ...string) Mask {
	mask := Mask{}
	for _, path := range paths {
		mask.add(reflect.TypeFor[Message](), path)
	}
	return mask
}

func (m Mask) add(message reflect.Type, path string) {
	name, rest, nested := strings.Cut(path, ".")
	field, _ := message.FieldByName(name)
	number := numberOf(field)
	if !nested {
		m[number] = nil
		return
	}
	if m[number] == nil {
		m[number] = Mask{}
	}
	if field.Type.Kind() == reflect.Slice {
		field.Type = field.Type.Elem()
	}
	m[number].add(field.Type, rest)
}

// AppendWithout appends a message, less the masked fields.
func (m Mask) AppendWithout(buffer, message []byte) ([]byte, error) {
	var nestedErr error
	err := Each(message, func(f Field) {
		switch nested, masked := m[f.Number]; {
		case !masked || f.Value == nil:
			buffer = append(buffer, f.Encoded...)
		case nested != nil && nestedErr == nil:
			buffer = protowire.AppendTag(buffer, f.Number, protowire.BytesType)
			start := len(buffer)
			buffer, nestedErr = nested.AppendWithout(buffer, f.Value)
			buffer = slices.Insert(buffer, start, protowire.AppendVarint(nil, uint64(len(buffer)-start))...)
		}
	})
	return buffer, cmp.Or(err, nestedErr)
}
