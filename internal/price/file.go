package price

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/poolwright/poolwright/internal/textfile"
	"github.com/poolwright/poolwright/internal/yamlsyntax"
)

// The limits of a price file. All the types of the three clouds, each with a Spot price, come to a tenth of them.
const (
	maxFileMiB     = 2
	maxFileEntries = 100_000
	maxFileDepth   = 100
	maxFaults      = 10
)

// File is the user's prices. A nil File has none.
type File struct {
	currency string
	// prices are by name in lower case, since Azure's may be written in any.
	prices map[string]filePrice
}

// filePrice has 0 for a price that is not given.
type filePrice struct {
	onDemand, spot float64
	// plain says that one number stands for both.
	plain bool
}

func (f *File) find(name string, spot bool) (hourly float64, plain bool) {
	if f == nil {
		return 0, false
	}
	price := f.prices[strings.ToLower(name)]
	if spot {
		return price.spot, price.plain
	}
	return price.onDemand, price.plain
}

// Fault is a mistake in a price file. Lines and columns count from 1.
type Fault struct {
	Line, Column int
	Cause, Fix   string
}

const (
	example = "m6i.large: 0.096"
	formFix = "write a machine type and its hourly price on each line, as in " + example
)

// ReadFile reads a map of machine types to hourly prices, in YAML or JSON. The error is the reader's.
func ReadFile(input io.Reader) (*File, []Fault, error) {
	data, err := io.ReadAll(io.LimitReader(input, maxFileMiB<<20+1))
	if err != nil {
		return nil, nil, err
	}
	root, fault := parse(string(data))
	if fault != nil {
		return nil, []Fault{*fault}, nil
	}
	r := fileReader{file: &File{currency: "USD", prices: map[string]filePrice{}}}
	r.readRoot(root)
	if len(r.faults) > 0 {
		return nil, r.faults, nil
	}
	return r.file, nil, nil
}

func parse(data string) (*yaml.Node, *Fault) {
	const fewer = "keep only the machine types that you use"
	if len(data) > maxFileMiB<<20 {
		return nil, &Fault{1, 1, fmt.Sprintf("the file is over %d MiB", maxFileMiB), fewer}
	}
	text, err := textfile.Decode(data)
	if broken, ok := errors.AsType[*textfile.Error](err); ok {
		return nil, &Fault{broken.Line, broken.Column, broken.Cause, textfile.Fix}
	}
	if offset := yamlsyntax.Overflow(text, maxFileEntries); offset >= 0 {
		line, column := (&cursor{text: text}).moveTo(offset)
		return nil, &Fault{line, column, fmt.Sprintf("the file has over %d entries", maxFileEntries), fewer}
	}
	if root, ok := parseJSON(text); ok {
		return root, nil
	}
	// The YAML parser would read such a comment as text, and report an error on a later line.
	if found := slashComment.FindStringSubmatchIndex(text); found != nil {
		line, column := (&cursor{text: text}).moveTo(found[2])
		return nil, &Fault{line, column, "a comment cannot start with a slash", "start it with #"}
	}
	root := &yaml.Node{Kind: yaml.MappingNode, Line: 1, Column: 1}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			fault := yamlsyntax.Explain(decoder, err, text)
			return nil, &Fault{fault.Line, fault.Column, fault.Cause, fault.Fix}
		}
		switch content := document.Content[0]; {
		case content.Tag == "!!null":
		case content.Kind != yaml.MappingNode:
			return content, nil
		default:
			root.Content, root.Style = append(root.Content, content.Content...), content.Style
		}
	}
}

// slashComment passes over what follows a #. No name or price has a slash.
var slashComment = regexp.MustCompile(`(?m)^[^#\n]*?(/[/*])`)

func parseJSON(text string) (*yaml.Node, bool) {
	if !json.Valid([]byte(text)) {
		return nil, false
	}
	decoder, at := json.NewDecoder(strings.NewReader(text)), cursor{text: text}
	return yamlsyntax.ReadJSON(decoder, func(n *yaml.Node, depth int) bool {
		n.Line, n.Column = at.moveTo(len(text) - len(strings.TrimLeft(text[decoder.InputOffset():], " \t\r\n,:")))
		return depth <= maxFileDepth
	})
}

// cursor finds the positions of rising offsets in one pass.
type cursor struct {
	text                   string
	offset, lines, columns int
}

func (c *cursor) moveTo(offset int) (line, column int) {
	passed := c.text[c.offset:offset]
	if last := strings.LastIndexByte(passed, '\n'); last >= 0 {
		c.lines, c.columns, passed = c.lines+strings.Count(passed, "\n"), 0, passed[last+1:]
	}
	c.offset, c.columns = offset, c.columns+utf8.RuneCountInString(passed)
	return c.lines + 1, c.columns + 1
}

type fileReader struct {
	file   *File
	faults []Fault
}

func (r *fileReader) fail(at *yaml.Node, cause, fix string) {
	if len(r.faults) < maxFaults {
		r.faults = append(r.faults, Fault{at.Line, at.Column, cause, fix})
	}
}

func (r *fileReader) readRoot(root *yaml.Node) {
	switch root.Kind {
	case yaml.SequenceNode:
		r.fail(root, "this is a list, not a map", formFix)
		return
	case yaml.MappingNode:
	default:
		r.fail(root, "this is not a map of prices", formFix)
		return
	}
	r.eachEntry(root, func(key, value *yaml.Node) {
		switch name := strings.ToLower(key.Value); {
		case name == "currency":
			if r.file.currency = strings.ToUpper(strings.TrimSpace(resolve(value).Value)); !isCurrency(r.file.currency) {
				r.fail(value, "the currency is not a code of three letters", "write one such as USD or EUR")
			}
		case resolve(value).Kind == yaml.MappingNode:
			r.file.prices[name] = r.readBoth(key.Value, resolve(value))
		default:
			hourly := r.readNumber(key.Value, value)
			r.file.prices[name] = filePrice{onDemand: hourly, spot: hourly, plain: true}
		}
	})
	if len(r.faults) == 0 && len(r.file.prices) == 0 {
		r.fail(root, "the file has no prices", formFix)
	}
}

func resolve(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }

var typeName = regexp.MustCompile(`^[A-Za-z0-9][-\w.]{0,99}$`)

// eachEntry visits the entries whose keys are sound.
func (r *fileReader) eachEntry(mapping *yaml.Node, visit func(key, value *yaml.Node)) {
	lines := map[string]int{}
	for i := 0; i+1 < len(mapping.Content) && len(r.faults) < maxFaults; i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		name := strings.ToLower(key.Value)
		switch {
		case yamlsyntax.IsBareKey(mapping, value):
			r.fail(key, "this key has no value", "put a space after each colon, and write decimals with a point")
		case key.Kind != yaml.ScalarNode || !typeName.MatchString(name):
			r.fail(key, "this key is not a name such as m6i.large", "use only letters, digits, and . - _")
		case lines[name] > 0:
			r.fail(key, fmt.Sprintf("%s is already on line %d", key.Value, lines[name]), "keep one of the two")
		default:
			lines[name] = key.Line
			visit(key, value)
		}
	}
}

func (r *fileReader) readBoth(name string, mapping *yaml.Node) (price filePrice) {
	const fix = "write one number, or {onDemand: 0.096, spot: 0.035}"
	if len(mapping.Content) == 0 {
		r.fail(mapping, name+" has no price", fix)
	}
	r.eachEntry(mapping, func(key, value *yaml.Node) {
		switch strings.ToLower(key.Value) {
		case "ondemand":
			price.onDemand = r.readNumber(name, value)
		case "spot":
			price.spot = r.readNumber(name, value)
		default:
			r.fail(key, fmt.Sprintf("%s has the unknown field %s", name, key.Value), fix+", with the machine types at the top of the file")
		}
	})
	return price
}

// decimal is narrower than what Go and YAML take for a number, which includes NaN, 0x10 and 1_0.
var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

func (r *fileReader) readNumber(name string, at *yaml.Node) float64 {
	value := resolve(at)
	text := strings.TrimSpace(value.Value)
	hourly, _ := strconv.ParseFloat(text, 64) // One that is out of range is infinite.
	switch subject := "the price of " + name; {
	case value.Kind != yaml.ScalarNode:
		r.fail(at, subject+" is not one number", "write it as in "+example)
	case value.Tag == "!!null" || text == "":
		r.fail(at, name+" has no price", "add it, or remove the line to use the cloud's")
	case !decimal.MatchString(text):
		r.fail(at, subject+" is not a plain number", "write it as 0.096, with a point and no sign or unit; name a currency as in currency: EUR")
	case hourly <= 0:
		r.fail(at, subject+" is not above zero", "give what an hour costs, or remove the line to use the cloud's price")
	case !Plausible(hourly):
		r.fail(at, subject+" is too large", "give what one machine costs for an hour")
	}
	return hourly
}
