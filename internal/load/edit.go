package load

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// edit replaces the text between two offsets.
type edit struct {
	from, to int
	text     string
}

func applyEdits(f *file, edits []edit) *file {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.from, b.from) })
	var text strings.Builder
	done := 0
	for _, e := range edits {
		text.WriteString(f.text[done:e.from] + e.text)
		done = e.to
	}
	edited := *f
	edited.text = text.String() + f.text[done:]
	return &edited
}

var (
	errShared = errors.New("the block is shared through an anchor")
	errLayout = errors.New("its layout cannot be edited safely")
)

// editor works on the text of one document.
type editor struct {
	start cursor // at the document
	json  bool
}

// setValue returns the edit that sets a path in a document, adding any keys it
// lacks. It moves the cursor up to the document.
func setValue(c *cursor, root *node, path v1.Path, value string) (edit, error) {
	c.seek(root.at)
	ed := editor{start: *c}
	ed.json = root.style&yaml.FlowStyle != 0 && strings.HasPrefix(ed.start.text[ed.offset(root.firstKey):], `"`)
	n := root
	for i, key := range path {
		e := n.find(key)
		last := i == len(path)-1
		switch {
		case n.aliased:
			return edit{}, errShared
		case !n.is(mapping):
			return edit{}, errLayout
		case e == nil:
			return ed.insert(n, ed.pair(path[i:], value)), nil
		case e.indirect || e.value.aliased:
			return edit{}, errShared
		case last:
			return ed.replace(e.value, value)
		}
		n = e.value
	}
	return edit{}, errLayout
}

func (ed editor) offset(at Position) int { return ed.start.seek(at) }

var plainPattern = regexp.MustCompile(`^\w[\w.-]*$`)

// quote also quotes a version such as 1.30, which kubectl would turn into the number 1.3.
func (ed editor) quote(text string) string {
	if _, notNumber := strconv.ParseFloat(text, 64); ed.json || !plainPattern.MatchString(text) || notNumber == nil {
		return strconv.Quote(text)
	}
	return text
}

// pair returns "a: {b: value}" for the path a.b.
func (ed editor) pair(path v1.Path, value string) string {
	if len(path) == 1 {
		return ed.quote(path[0]) + ": " + ed.quote(value)
	}
	return ed.quote(path[0]) + ": {" + ed.pair(path[1:], value) + "}"
}

// span finds a scalar that is written on one line, with no escape, anchor or tag.
func (ed editor) span(n *node) (from, to int, ok bool) {
	written := n.text
	switch {
	case !n.is(scalar) && !n.is(null):
		return 0, 0, false
	case n.style == yaml.DoubleQuotedStyle:
		written = `"` + n.text + `"`
	case n.style == yaml.SingleQuotedStyle:
		written = "'" + n.text + "'"
	case n.style != 0:
		return 0, 0, false
	}
	from = ed.offset(n.at)
	return from, from + len(written), strings.HasPrefix(ed.start.text[from:], written)
}

func (ed editor) replace(old *node, value string) (edit, error) {
	from, to, ok := ed.span(old)
	text := ed.quote(value)
	switch {
	case !ok:
		return edit{}, errLayout
	case old.style == yaml.DoubleQuotedStyle:
		text = strconv.Quote(value)
	case old.style == yaml.SingleQuotedStyle:
		text = "'" + strings.ReplaceAll(value, "'", "''") + "'"
	case from == to && ed.start.text[from-1] == ':':
		text = " " + text
	}
	return edit{from, to, text}, nil
}

// insert adds a pair to a map: after its last one-line value, since the parser does not say where
// longer ones end, or else before its first key.
func (ed editor) insert(m *node, pair string) edit {
	text, flow := ed.start.text, m.style&yaml.FlowStyle != 0
	if m.firstKey.Line == 0 {
		open := ed.offset(m.at)
		open += strings.IndexByte(text[open:], '{') + 1
		return edit{open, open, pair}
	}
	for _, e := range slices.Backward(m.entries) {
		if e.indirect || e.value.text == "" {
			continue
		}
		_, end, ok := ed.span(e.value)
		if !ok {
			continue
		}
		rest := text[end:]
		if i := strings.IndexAny(rest, "\r\n"); i >= 0 {
			rest = rest[:i]
		}
		if !flow {
			end += len(rest)
		} else if strings.HasPrefix(strings.TrimLeft(rest, ", \t"), "#") {
			continue // The comment would end up beside the new pair.
		}
		return edit{end, end, ed.separator(e.at, flow) + pair}
	}
	first := ed.offset(m.firstKey)
	return edit{first, first, pair + ed.separator(m.firstKey, flow)}
}

// separator returns the text that goes between the entry at a position and the next one.
func (ed editor) separator(key Position, flow bool) string {
	before := ed.start.text[:ed.offset(key)]
	indent := before[len(strings.TrimRight(before, " \t")):]
	before = strings.TrimSuffix(before, indent)
	for _, newline := range []string{"\r\n", "\n", "\r"} {
		switch {
		case !strings.HasSuffix(before, newline):
		case flow:
			return "," + newline + indent
		default:
			return newline + indent
		}
	}
	return ", "
}
