package load

import (
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/poolwright/poolwright/internal/yamlsyntax"
)

const jsonSpace = " \t\r\n"

// parseJSON reads a file that is one or more JSON values, and reports whether
// it is one. The YAML parser is left to explain what is not valid.
func parseJSON(f *file) ([]*yaml.Node, bool) {
	decoder, c := json.NewDecoder(strings.NewReader(f.text)), newCursor(f)
	locate := func(n *yaml.Node, depth int) bool {
		at := c.moveTo(len(f.text) - len(strings.TrimLeft(f.text[decoder.InputOffset():], jsonSpace+",:")))
		n.Line, n.Column = at.Line, at.Column
		return depth <= MaxDepth
	}
	var values []*yaml.Node
	for strings.TrimLeft(f.text[decoder.InputOffset():], jsonSpace) != "" {
		value, ok := yamlsyntax.ReadJSON(decoder, locate)
		if !ok || value.Kind == yaml.ScalarNode {
			return nil, false
		}
		values = append(values, value)
	}
	return values, true
}
