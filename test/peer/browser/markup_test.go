//go:build peer

package browser

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// markup is text that would run a script and call a server of the test's, if a page took it for markup.
type markup struct {
	text  string
	calls atomic.Int32
}

func newMarkup(t *testing.T) *markup {
	m := &markup{}
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { m.calls.Add(1) }))
	t.Cleanup(server.Close)
	m.text = `'"></title></option></select></pre></style></script><script>ran=1</script><img src=` + server.URL + ` onerror=ran=1>&lt;<!--`
	return m
}

var policy = regexp.MustCompile(`<meta http-equiv="Content-Security-Policy"[^>]*>`)

func (b *tab) scriptRan() bool { return eval[bool](b, `"ran" in window`) }

// wantOnlyText checks a page that holds the markup. It does so without the page's policy too, which would hide a fault in the escaping.
func (b *tab) wantOnlyText(page string, m *markup) {
	b.t.Helper()
	for _, version := range []string{page, policy.ReplaceAllString(page, "")} {
		b.open(version)
		b.unfold()
		requests, complaints := b.seen()
		if b.scriptRan() || m.calls.Load() > 0 || len(requests)+len(complaints) > 0 {
			b.t.Errorf("script ran: %v; calls: %d; requests: %q; errors: %q", b.scriptRan(), m.calls.Load(), requests, complaints)
		}
		if count := eval[int](b, `document.querySelectorAll("script, img").length`); count != 1 {
			b.t.Errorf("the page has %d scripts and images, want only its own script", count)
		}
		if shown := b.texts("main")[0]; !strings.Contains(shown, m.text) {
			b.t.Errorf("the page does not show the text: %s", shown)
		}
	}
}

func TestMarkupInNamesStaysText(t *testing.T) {
	b, m := newTab(t), newMarkup(t)
	b.wantOnlyText(pageOf(t, sayingEverywhere(t, m.text)), m)
	for _, selector := range []string{".zone h5", ".changes th code", ".alike li span"} {
		if got := slices.Compact(b.texts(selector)); !slices.Equal(got, []string{m.text}) {
			t.Errorf("%s shows %q", selector, got)
		}
	}
	b.wantOnlyText(statusPageOf(t, mixedStatus(m.text)), m)
}

func TestThePolicyStopsMarkupThatGotThrough(t *testing.T) {
	b, m := newTab(t), newMarkup(t)
	page := strings.Replace(pageOf(t, mixedPlan(t)), "</main>", m.text+"--></main>", 1)
	b.open(page)
	if _, complaints := b.seen(); b.scriptRan() || m.calls.Load() > 0 || len(complaints) == 0 {
		t.Errorf("script ran: %v; calls: %d; errors: %q", b.scriptRan(), m.calls.Load(), complaints)
	}
	// With no policy it does both, so the other tests would see it.
	b.open(policy.ReplaceAllString(page, ""))
	if requests, _ := b.seen(); !b.scriptRan() || m.calls.Load() == 0 || len(requests) == 0 {
		t.Errorf("with no policy, script ran: %v; calls: %d; requests: %q", b.scriptRan(), m.calls.Load(), requests)
	}
}
