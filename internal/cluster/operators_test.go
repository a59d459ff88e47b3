package cluster

import (
	"net/url"
	"testing"
)

func TestEachOperatorHasASource(t *testing.T) {
	for _, o := range operators {
		if source, err := url.Parse(o.Source); err != nil || source.Scheme != "https" || o.Name == "" {
			t.Errorf("%q has the source %q", o.Name, o.Source)
		}
		if o.Budget != 0 && o.BudgetFix == "" {
			t.Errorf("%s has no fix for a budget that holds", o.Name)
		}
	}
}
