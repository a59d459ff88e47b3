//go:build peer

package browser

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
)

const findingNames = ".alike li b"

var everyFinding = []string{
	"Deployment shop/api", "Deployment billing/ledger", "Pod shop/debug", "StatefulSet shop/cache",
	"Deployment billing/invoices", "Node ip-10-0-0-1.ec2.internal",
}

// tabTo presses Tab until an element that matches has the focus. Each stop on the way must show that it has, and have a name.
func (b *tab) tabTo(selector string) {
	b.t.Helper()
	for range 100 {
		b.press(kb.Tab)
		if eval[bool](b, `document.activeElement == document.body`) {
			continue // It has left the page, and comes back at the top.
		}
		const isClear = `e => getComputedStyle(e).outlineStyle != "none" && (e.labels?.[0] ?? e).textContent != ""`
		if !eval[bool](b, "("+isClear+")(document.activeElement)") {
			b.t.Errorf("no outline, or no name: %s", eval[string](b, `document.activeElement.outerHTML`))
		}
		if eval[bool](b, "document.activeElement.matches(`"+selector+"`)") {
			return
		}
	}
	b.t.Fatalf("Tab does not reach %s", selector)
}

func TestFindingsAreFilteredByKeyboard(t *testing.T) {
	b := newTab(t)
	b.open(pageOf(t, mixedPlan(t)))
	b.wantTexts(findingNames, everyFinding...)
	b.wantTexts("[role=status]", "Showing 6 of 6 findings.")

	b.tabTo("input[value=warning]")
	b.press(" ")
	b.wantTexts(findingNames, everyFinding[:3]...)
	b.wantTexts("#findings h3", "WorkerPool prod/web")
	b.wantTexts("[role=status]", "Showing 3 of 6 findings.")

	b.press(" ")
	b.tabTo("select")
	b.press(kb.ArrowDown)
	b.wantTexts(findingNames, "Node ip-10-0-0-1.ec2.internal")
	b.wantTexts("[role=status]", "Showing 1 of 6 findings. The filter hides 2 blockers.")
	b.press(kb.ArrowDown)
	b.wantTexts(findingNames, "Deployment billing/ledger", "Deployment billing/invoices")
	b.wantTexts(".fix", "Fix: keep an amd64 pool", "Fix: keep it on a volume")

	b.tabTo("input[value=blocker]")
	b.press(" ")
	b.wantTexts(findingNames, "Deployment billing/invoices")

	// The verdict's link to the blockers shows them again.
	b.tabTo(`.verdict a[href^="#findings"]`)
	b.press(kb.Enter)
	b.wantTexts(findingNames, everyFinding...)
	if requests, complaints := b.seen(); len(requests)+len(complaints) > 0 {
		t.Errorf("requests %q, errors %q", requests, complaints)
	}
}

func TestWithScriptsOffAllIsShownAndFoldsStillOpen(t *testing.T) {
	b := newTab(t)
	b.disableScripts()
	b.open(pageOf(t, mixedPlan(t)))
	b.wantTexts("form")
	b.wantTexts(findingNames, everyFinding...)
	b.wantTexts(".unchanged h3")
	b.tabTo(".unchanged > summary")
	b.press(kb.Enter)
	b.wantTexts(".unchanged h3", "WorkerPool prod/ingress (asg, us-east-1)", "WorkerPool prod/system (asg, us-east-1)")
}

func TestThousandsOfFindingsAreFiltered(t *testing.T) {
	b := newTab(t)
	b.open(pageOf(t, largePlan(t, 10)))
	b.wantTexts("[role=status]", "Showing 5000 of 5000 findings.")
	b.tabTo("select")
	b.press(kb.ArrowDown)
	b.wantTexts("[role=status]", "Showing 50 of 5000 findings. The filter hides 2450 blockers.")
	if shown := b.texts(findingNames); len(shown) != 50 {
		t.Errorf("%d findings are shown", len(shown))
	}
}
