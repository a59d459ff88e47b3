package output

import (
	"fmt"
	"strings"

	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/plural"
)

// Check writes the verdict on another tool's changes.
func (s Stream) Check(format Format, result *plan.Plan) error {
	return s.plan(format, result, "check", checkSummary(result))
}

// checkSummary is the verdict in one line.
func checkSummary(result *plan.Plan) string {
	if !result.Pending() && result.Unchecked() == 0 && len(countFindings(result)) == 0 {
		return "No change of nodes."
	}
	counts := countFindings(result)
	if unchecked := result.Unchecked(); unchecked > 0 {
		counts = append([]string{plural.Count(unchecked, "change") + " not checked"}, counts...)
	} else if result.Blockers() == 0 {
		counts = append([]string{"no blocker"}, counts...)
	}
	return fmt.Sprintf("Check: %s.", strings.Join(counts, ", "))
}
