// Package protobuf looks into Kubernetes objects in their wire form, so that what is not needed is never decoded.
package protobuf

import (
	"reflect"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Field is one field of a message, or one item of a repeated field. Its slices are parts of the message.
type Field struct {
	Number protowire.Number
	// Encoded is all of it, and by itself a message of the same type. Value is set for a string or a nested message.
	Encoded, Value []byte
}

// Each visits a message's fields in order, until one is malformed.
func Each(message []byte, visit func(Field)) error {
	for len(message) > 0 {
		number, kind, tag := protowire.ConsumeTag(message)
		if tag < 0 {
			return protowire.ParseError(tag)
		}
		field, size := Field{Number: number}, 0
		if kind == protowire.BytesType {
			field.Value, size = protowire.ConsumeBytes(message[tag:])
		} else {
			size = protowire.ConsumeFieldValue(number, kind, message[tag:])
		}
		if size < 0 {
			return protowire.ParseError(size)
		}
		field.Encoded, message = message[:tag+size], message[tag+size:]
		visit(field)
	}
	return nil
}

// Get returns the value of a field, or nil if the message has none or is malformed before it.
func Get(message []byte, number protowire.Number) (value []byte) {
	_ = Each(message, func(field Field) {
		if field.Number == number {
			value = field.Value
		}
	})
	return value
}

// Number returns the number of a Go type's field, and panics if it has none.
func Number[Message any](name string) protowire.Number {
	field, _ := reflect.TypeFor[Message]().FieldByName(name)
	return numberOf(field)
}

func numberOf(field reflect.StructField) protowire.Number {
	number, err := strconv.ParseInt(strings.Split(field.Tag.Get("protobuf"), ",")[1], 10, 32)
	if err != nil {
		panic(err)
	}
	return protowire.Number(number)
}

// Every kind of object has these.
var (
	metadata        = Number[metav1.PartialObjectMetadata]("ObjectMeta")
	uid             = Number[metav1.ObjectMeta]("UID")
	resourceVersion = Number[metav1.ObjectMeta]("ResourceVersion")
)

// Identity returns an object's UID and resource version.
func Identity(object []byte) (id, version []byte) {
	meta := Get(object, metadata)
	return Get(meta, uid), Get(meta, resourceVersion)
}
