//go:build peer

package browser

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/poolwright/poolwright/test/harness"
)

var screenshots = flag.String("screenshots", "", "save the pages and their screenshots in this `folder`")

// overflowing lists what sticks out of the window, or out of its own box.
const overflowing = `[...document.querySelectorAll("body *:not(svg *, thead, thead *, option)")]
	.filter(e => e.getBoundingClientRect().right > document.documentElement.clientWidth + 1 ||
		e.clientWidth > 0 && e.tagName != "SELECT" && e.scrollWidth > e.clientWidth + 1)
	.map(e => e.outerHTML.slice(0, 80))`

// faint lists what has less contrast than WCAG's level AA asks: 4.5 for text, and 3 for a bar against its track.
const faint = `(() => {
	const luminance = colour => colour.match(/[\d.]+/g).slice(0, 3).map(c => c / 255)
		.map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4).reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0);
	const contrast = (a, b) => { [a, b] = [luminance(a) + 0.05, luminance(b) + 0.05]; return Math.max(a / b, b / a); };
	const behind = e => { const c = getComputedStyle(e).backgroundColor; return c == "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : c; };
	const isFaint = e => {
		const style = getComputedStyle(e);
		if (e.matches("rect")) return contrast(style.fill, behind(e)) < 3;
		if (e.matches("path:not(.track)")) return contrast(style.fill, getComputedStyle(e.previousSibling).fill) < 3;
		return [...e.childNodes].some(n => n.nodeType == Node.TEXT_NODE && n.data.trim()) && contrast(style.color, behind(e)) < 4.5;
	};
	return [...document.querySelectorAll("body *:not(script)")].filter(isFaint).map(e => e.outerHTML.slice(0, 80));
})()`

// skippedHeadings lists those that are more than one level below the heading before them.
const skippedHeadings = `[...document.querySelectorAll("h1, h2, h3, h4, h5, h6")]
	.filter((e, i, all) => e.tagName[1] - (i ? all[i - 1].tagName[1] : 0) > 1).map(e => e.outerHTML.slice(0, 80))`

const brokenLinks = `[...document.links].filter(a => !document.getElementById(a.getAttribute("href").slice(1))).map(a => a.outerHTML)`

const isDark = `getComputedStyle(document.body).backgroundColor.match(/\d+/g).slice(0, 3).every(c => c < 64)`

// wantReadable opens a page at each width, light and dark, and checks what must hold for every page.
func (b *tab) wantReadable(name, page string) {
	b.t.Helper()
	for _, width := range []int64{phone, 700, desktop} {
		for _, scheme := range []string{"light", "dark"} {
			view := fmt.Sprintf("%s-%d-%s", name, width, scheme)
			b.show(width, scheme)
			b.open(page)
			// A browser does not lay out what is out of view in a long list.
			eval[chromedp.Void](b, `document.querySelectorAll(".long").forEach(e => e.classList.remove("long"))`)
			if *screenshots != "" {
				harness.Must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".html"), []byte(page), 0o600))
				harness.Must(b.t, os.WriteFile(filepath.Join(*screenshots, view+".png"), run(b, chromedp.FullScreenshot(100)), 0o600))
			}
			b.unfold()
			for fault, script := range map[string]string{
				"overflow": overflowing, "too little contrast": faint, "skipped levels": skippedHeadings, "broken links": brokenLinks,
			} {
				if found := eval[[]string](b, script); len(found) > 0 {
					b.t.Errorf("%s has %s: %q", view, fault, found[:min(len(found), 5)])
				}
			}
			if dark := eval[bool](b, isDark); dark != (scheme == "dark") {
				b.t.Errorf("%s: dark is %v", view, dark)
			}
			if requests, complaints := b.seen(); len(requests)+len(complaints) > 0 {
				b.t.Errorf("%s made the requests %q, and the errors %q", view, requests, complaints)
			}
		}
	}
}

func TestPagesAreReadable(t *testing.T) {
	b := newTab(t)
	b.wantReadable("mixed", pageOf(t, mixedPlan(t)))
	b.wantReadable("unchanged", pageOf(t, planOf(t, pool("web", 3, 0))))
	b.wantReadable("dense", pageOf(t, planOf(t, pool("web", 1500, 900))))
	b.wantReadable("long-names", pageOf(t, sayingEverywhere(t, strings.Repeat("W", 253))))
	b.wantReadable("fleet", statusPageOf(t, mixedStatus("")))
	b.wantReadable("fleet-long-names", statusPageOf(t, mixedStatus(strings.Repeat("W", 253))))
}

func TestNodesAddNoElementsToALargePool(t *testing.T) {
	b := newTab(t)
	elementsIn := func(page string) int {
		b.open(page)
		return eval[int](b, `document.querySelectorAll("*").length`)
	}
	few, many := elementsIn(pageOf(t, planOf(t, pool("web", 50, 30)))), elementsIn(pageOf(t, planOf(t, pool("web", 5000, 3000))))
	if few != many {
		t.Errorf("50 nodes take %d elements, and 5,000 take %d", few, many)
	}
}

func TestTheLayoutChecksCanFail(t *testing.T) {
	b := newTab(t)
	b.show(phone, "light")
	b.open(`<body style="background: #fff"><h2 style="color: #999">Pale</h2><pre>` +
		strings.Repeat("W", 253) + `</pre><a href="#none">a</a>`)
	for _, script := range []string{overflowing, faint, skippedHeadings, brokenLinks} {
		if len(eval[[]string](b, script)) == 0 {
			t.Errorf("this finds nothing: %s", script)
		}
	}
}

func TestBarsAreAsLongAsTheShares(t *testing.T) {
	few, many := pool("few", 1, 0), pool("many", 60, 0)
	for _, side := range slices.Concat(few.Machines.Before, few.Machines.After, many.Machines.Before, many.Machines.After) {
		side.Requested.MilliCPU, side.Requested.Memory = 1000, 12<<30
	}
	b := newTab(t)
	b.open(pageOf(t, planOf(t, few, many)))
	b.unfold()
	got := eval[[]float64](b, `["rect.cpu", "rect.memory", "path.cpu", "path.memory"].map(s => document.querySelector(s))
		.map(e => e.matches("rect")
		? e.getBoundingClientRect().width / e.parentElement.getBoundingClientRect().width
		: e.getBBox().height / e.previousSibling.getBBox().height).map(share => Math.round(share * 100))`)
	if want := []float64{25, 75, 25, 75}; !slices.Equal(got, want) {
		t.Errorf("the bars are at %v per cent, want %v", got, want)
	}
}

func TestPrintIsLightAndSaysWhatTheFilterHides(t *testing.T) {
	b := newTab(t)
	b.open(pageOf(t, mixedPlan(t)))
	b.do(chromedp.Click(chromedp.CSS(`input[value="blocker"]`)))
	b.emulate("print", "dark")
	if eval[bool](b, isDark) {
		t.Error("the page prints dark")
	}
	b.wantTexts("input, select")
	b.wantTexts("#showing", "Showing 4 of 6 findings. The filter hides 2 blockers.")
	if *screenshots != "" {
		harness.Must(t, os.WriteFile(filepath.Join(*screenshots, "mixed.pdf"), run(b, chromedp.PrintToPDF()), 0o600))
	}
}
