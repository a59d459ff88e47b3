package poolfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// Shorten returns a document that means the same, without the values that are
// defaults. It finds them by leaving each out in turn, so it needs no list of
// them that could fall behind.
func Shorten(object v1.Object) (v1.Object, error) {
	s := shortener{kind: reflect.TypeOf(object).Elem()}
	text, err := json.Marshal(object)
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber() // A float would round a large whole number.
		err = decoder.Decode(&s.root)
	}
	if err == nil {
		s.meaning, s.faults, err = s.judge()
	}
	if err != nil {
		return nil, fmt.Errorf("shortening %s: %w", object.Identity(), err)
	}
	s.shorten(s.root["spec"])
	return s.decode()
}

type shortener struct {
	kind reflect.Type
	root map[string]any
	// meaning and faults are those of the whole document.
	meaning []byte
	faults  int
}

func (s *shortener) shorten(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			s.shorten(item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			child := value[key]
			delete(value, key)
			if meaning, faults, err := s.judge(); err != nil || faults > s.faults || !bytes.Equal(meaning, s.meaning) {
				value[key] = child
				s.shorten(child)
			}
		}
	}
}

// judge returns what the document now means, and how many faults it has.
func (s *shortener) judge() (meaning []byte, faults int, err error) {
	object, err := s.decode()
	if err != nil {
		return nil, 0, err
	}
	faults = len(object.Validate())
	object.Default()
	meaning, err = json.Marshal(object)
	return meaning, faults, err
}

func (s *shortener) decode() (v1.Object, error) {
	object := reflect.New(s.kind).Interface().(v1.Object)
	text, err := json.Marshal(s.root)
	if err != nil {
		return nil, err
	}
	return object, json.Unmarshal(text, object)
}
