//go:build peer

package browser

import (
	"fmt"
	"testing"
	"time"
)

// drawn waits until the browser has drawn a frame, and returns the milliseconds since it began to load the page.
const drawn = `new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))`

// filtered unticks or ticks the warnings, and returns the milliseconds until that is drawn.
const filtered = `(start => (document.querySelector("input[value=warning]").click(), ` +
	drawn + `.then(end => end - start)))(performance.now())`

// BenchmarkLargePage has 5,000 nodes. Its plans replace them all, with 5,000 findings.
func BenchmarkLargePage(b *testing.B) {
	for _, pools := range []int{10, 500} {
		p, found := largePlan(b, pools), largeStatus(pools)
		b.Run(fmt.Sprint("plan/pools=", pools), func(b *testing.B) { measure(b, true, func() string { return pageOf(b, p) }) })
		b.Run(fmt.Sprint("status/pools=", pools), func(b *testing.B) { measure(b, false, func() string { return statusPageOf(b, found) }) })
	}
}

func measure(b *testing.B, hasFilter bool, write func() string) {
	var page string
	browser, totals := newTab(b), map[string]float64{}
	for b.Loop() {
		started := time.Now()
		page = write()
		totals["ms/write"] += time.Since(started).Seconds() * 1000
		browser.open(page)
		totals["ms/load"] += eval[float64](browser, drawn)
		if hasFilter {
			totals["ms/filter"] += eval[float64](browser, filtered)
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, total := range totals {
		b.ReportMetric(total/float64(b.N), unit)
	}
	b.ReportMetric(float64(len(page))/1e6, "MB")
	b.ReportMetric(eval[float64](browser, `document.querySelectorAll("*").length`), "elements")
}
