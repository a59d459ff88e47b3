package output

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/poolwright/poolwright/internal/plan"
)

// Format is a way to write a result.
type Format string

// The formats.
const (
	Text     Format = "text"
	JSON     Format = "json"
	Markdown Format = "markdown"
	HTML     Format = "html"
)

// Plan writes a plan.
func (s Stream) Plan(format Format, p *plan.Plan) error { return s.plan(format, p, "plan", summary(p)) }

// plan writes a plan, or a check's result, with its verdict in one line.
func (s Stream) plan(format Format, p *plan.Plan, command, verdict string) error {
	switch format {
	case JSON:
		return s.json(p)
	case Markdown:
		return s.Print(s.Reword(markdownPlan(p, verdict)))
	case HTML:
		return s.htmlPlan(p, command, verdict)
	default:
		return s.Print(s.Reword(s.textPlan(p, verdict)))
	}
}

func (s Stream) json(document any) error {
	var encoded, safe strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(document); err != nil {
		return fmt.Errorf("encoding the result: %w", err)
	}
	// The encoder escapes only the controls below the space.
	for _, r := range encoded.String() {
		if r > ' ' && isControl(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return s.Print(safe.String())
}
