package source

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/redact"
)

// Mask takes the change's secrets out of the texts of its result.
func (c Change) Mask(r *plan.Resource) {
	if len(c.Secrets) == 0 {
		return
	}
	r.Notes, r.Changes = slices.Clone(r.Notes), slices.Clone(r.Changes)
	texts := []*string{&r.CloudName, &r.Summary, &r.Impact.Reason}
	for i := range r.Notes {
		texts = append(texts, &r.Notes[i])
	}
	for i := range r.Changes {
		field := &r.Changes[i]
		texts = append(texts, &field.Path, &field.Note)
		field.From, field.To = c.maskValue(field.From), c.maskValue(field.To)
	}
	for i := range r.Impact.Findings {
		texts = append(texts, &r.Impact.Findings[i].Message, &r.Impact.Findings[i].Fix)
	}
	if machines := r.Machines; machines != nil {
		for _, nodes := range [][]plan.Node{machines.Before, machines.After} {
			for i := range nodes {
				texts = append(texts, &nodes[i].Name, &nodes[i].MachineType, &nodes[i].Zone, &nodes[i].Region)
			}
		}
	}
	for _, text := range texts {
		*text = c.mask(*text)
	}
}

// labelValue matches the value in a label or a taint.
var labelValue = regexp.MustCompile(`=[\w.-]*\w`)

// mask also hides a secret that is too short to be looked for anywhere, where it is the whole text or the value of a label or taint.
func (c Change) mask(text string) string {
	if text != "" && slices.Contains(c.Secrets, text) {
		return redact.Mask
	}
	return labelValue.ReplaceAllStringFunc(redact.Text(text, c.Secrets...), func(match string) string {
		if slices.Contains(c.Secrets, match[1:]) {
			return "=" + redact.Mask
		}
		return match
	})
}

// maskValue hides the whole of a field's value if a secret is in it.
func (c Change) maskValue(value any) any {
	if text := fmt.Sprint(value); value != nil && c.mask(text) != text {
		return redact.Mask
	}
	return value
}
