package discovery

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Exchange is a request and its reply.
type Exchange struct {
	Method, URL    string
	Request, Reply []byte
	Status         int // 0 when there was no reply
}

// Validate returns all that the documents do not allow in an exchange.
func (all *Documents) Validate(e Exchange) error {
	address, err := url.Parse(e.URL)
	if err != nil {
		return err
	}
	for _, d := range []*Document{&all.Container, &all.ContainerBeta, &all.Compute, &all.Billing} {
		path, ok := strings.CutPrefix(address.Path, "/"+d.ServicePath)
		if !ok {
			continue
		}
		m, ok := d.find(e.Method, strings.Split(path, "/"))
		if !ok {
			continue
		}
		err := errors.Join(d.checkQuery(m, address.Query()), d.checkBody("request", m.Request, e.Request), d.checkReply(m, e))
		if err != nil {
			return fmt.Errorf("%s: %w", m.ID, err)
		}
		return nil
	}
	return fmt.Errorf("no method matches %s %s", e.Method, address.Path)
}

func (d *Document) find(verb string, segments []string) (method, bool) {
	for i := range d.methods {
		m := &d.methods[i]
		if m.HTTPMethod == verb && m.matches(segments) {
			return *m, true
		}
	}
	return method{}, false
}

// matches compares from the end, since most paths begin alike.
func (m *method) matches(segments []string) bool {
	if len(m.segments) != len(segments) {
		return false
	}
	for i, segment := range slices.Backward(segments) {
		if !fits(m.segments[i], segment) {
			return false
		}
	}
	return true
}

func (m method) path() string { return cmp.Or(m.FlatPath, m.Path) }

// fits matches a path segment to a literal, "{name}" or "{name}:verb".
func fits(pattern, segment string) bool {
	_, verb, variable := strings.Cut(pattern, "}")
	if !variable {
		return pattern == segment
	}
	name, ok := strings.CutSuffix(segment, verb)
	return ok && name != "" && !strings.Contains(name, ":")
}

func (d *Document) checkQuery(m method, query url.Values) error {
	var problems []error
	for name, p := range m.Parameters {
		if p.Required && p.Location == "query" && !query.Has(name) {
			problems = append(problems, fmt.Errorf("the query lacks the required parameter %s", name))
		}
	}
	for name, texts := range query {
		p := cmp.Or(m.Parameters[name], d.Parameters[name])
		if p == nil || p.Location != "query" {
			problems = append(problems, fmt.Errorf("unknown query parameter %s", name))
			continue
		}
		for _, text := range texts {
			var v any = text
			if p.Type != "string" {
				if parsed, err := parse([]byte(text)); err == nil {
					v = parsed
				}
			}
			problems = append(problems, d.check("query."+name, p, v))
		}
	}
	return errors.Join(problems...)
}

func (d *Document) checkReply(m method, e Exchange) error {
	switch e.Status {
	case 0:
		return nil
	case http.StatusOK:
		return d.checkBody("reply", m.Response, e.Reply)
	}
	// No document describes the envelope of an error.
	var reply struct {
		Error struct {
			Code    int
			Message string
		}
	}
	if json.Unmarshal(e.Reply, &reply) != nil || reply.Error.Code != e.Status || reply.Error.Message == "" {
		return fmt.Errorf("reply: want an error with the code %d and a message, got %s", e.Status, e.Reply)
	}
	return nil
}

func (d *Document) checkBody(at string, s *Schema, body []byte) error {
	empty := len(bytes.TrimSpace(body)) == 0
	switch {
	case s == nil && empty:
		return nil
	case s == nil:
		return fmt.Errorf("%s: the method has no body", at)
	case empty:
		return fmt.Errorf("%s: the body is missing", at)
	}
	key := bodyKey{s, sha256.Sum256(body)}
	if _, ok := d.allowed.Load(key); ok {
		return nil
	}
	v, err := parse(body)
	if err != nil {
		return fmt.Errorf("%s: %w", at, err)
	}
	if err := d.check(at, s, v); err != nil {
		return err
	}
	d.allowed.Store(key, true)
	return nil
}

// bodyKey identifies a body, and the request or reply of one method that it was checked as.
type bodyKey struct {
	schema *Schema
	digest [sha256.Size]byte
}

func parse(data []byte) (v any, err error) {
	if !json.Valid(data) {
		return nil, errors.New("not JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&v)
	return v, err
}

func (d *Document) check(at string, s *Schema, v any) error {
	if s.Ref != "" {
		s = d.Schemas[s.Ref]
	}
	if s.Type == "any" || v == nil && strings.HasPrefix(at, "request.") { // A client may send null to clear a field.
		return nil
	}
	var problems []error
	ok := false
	switch v := v.(type) {
	case map[string]any:
		ok = s.Type == "object"
		if !ok {
			break
		}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if property := cmp.Or(s.Properties[key], s.AdditionalProperties); property != nil {
				problems = append(problems, d.check(at+"."+key, property, v[key]))
			} else {
				problems = append(problems, fmt.Errorf("%s: unknown property %q", at, key))
			}
		}
	case []any:
		ok = s.Type == "array"
		if !ok {
			break
		}
		for i, item := range v {
			problems = append(problems, d.check(fmt.Sprintf("%s[%d]", at, i), s.Items, item))
		}
	case bool:
		ok = s.Type == "boolean"
	case json.Number:
		ok = s.Type == "number" || s.Type == "integer" && hasFormat(v.String(), s.Format)
	case string:
		if s.Enum != nil && !slices.Contains(s.Enum, v) {
			return fmt.Errorf("%s: %q is not one of %s", at, v, strings.Join(s.Enum, ", "))
		}
		ok = s.Type == "string" && hasFormat(v, s.Format)
	}
	if !ok {
		return fmt.Errorf("%s: want %s, got %T %[3]v", at, strings.TrimSpace(s.Format+" "+s.Type), v)
	}
	return errors.Join(problems...)
}

var duration = regexp.MustCompile(`^-?\d+(\.\d{1,9})?s$`)

func hasFormat(text, format string) bool {
	var err error
	switch format {
	case "int32":
		_, err = strconv.ParseInt(text, 10, 32)
	case "uint32":
		_, err = strconv.ParseUint(text, 10, 32)
	case "int64":
		_, err = strconv.ParseInt(text, 10, 64)
	case "uint64":
		_, err = strconv.ParseUint(text, 10, 64)
	case "google-datetime":
		_, err = time.Parse(time.RFC3339Nano, text)
	case "google-duration":
		return duration.MatchString(text)
	}
	return err == nil
}
