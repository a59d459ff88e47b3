//go:build peer

package browser

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/poolwright/poolwright/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const phone, desktop = 360, 1200

// tab is a Chromium of one test's own.
type tab struct {
	t   testing.TB
	ctx context.Context

	mu sync.Mutex
	// requests are those that the page has made, and complaints its exceptions and the browser's errors about it.
	requests, complaints []string
}

func newTab(t testing.TB) *tab {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatalf("find Chromium: %v; run test/rig/chromium, or set CHROMIUM to its path", err)
	}
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		// Whatever Chromium or a page tries, only loopback can be reached.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	})
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	b := &tab{t: t}
	b.ctx, cancel = chromedp.NewContext(ctx, chromedp.WithListener(b.observe))
	t.Cleanup(cancel)
	b.show(desktop, "light")
	return b
}

func (b *tab) observe(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		if !strings.HasSuffix(event.Request.URL, "/"+pageFile) {
			b.requests = append(b.requests, event.Request.URL)
		}
	case *runtime.EventExceptionThrown:
		b.complaints = append(b.complaints, event.ExceptionDetails.Text)
	case *cdplog.EventEntryAdded:
		if event.Entry.Level == cdplog.EntryLevelError {
			b.complaints = append(b.complaints, event.Entry.Text)
		}
	}
}

// seen returns what has been observed since the page was opened.
func (b *tab) seen() (requests, complaints []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.requests), slices.Clone(b.complaints)
}

const pageFile = "report.html"

// open loads a page from a file, as a reviewer would.
func (b *tab) open(page string) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), pageFile)
	harness.Must(b.t, os.WriteFile(path, []byte(page), 0o600))
	b.mu.Lock()
	b.requests, b.complaints = nil, nil
	b.mu.Unlock()
	b.do(chromedp.Navigate("file://" + path))
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	harness.Must(b.t, chromedp.Do(b.ctx, steps...))
}

func (b *tab) show(width int64, scheme string) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, 800))
	b.emulate("screen", scheme)
}

func (b *tab) emulate(media, scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Media: media, Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	harness.Must(b.t, err)
}

func (b *tab) disableScripts() {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	harness.Must(b.t, err)
}

func (b *tab) press(keys ...string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(strings.Join(keys, "")))
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, action)
	harness.Must(b.t, err)
	return result
}

// eval runs the test's own script, which the page's policy does not bind.
func eval[T any](b *tab, script string) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

// texts returns the text of each visible element that a selector matches.
func (b *tab) texts(selector string) []string {
	b.t.Helper()
	quoted, err := json.Marshal(selector)
	harness.Must(b.t, err)
	return eval[[]string](b,
		fmt.Sprintf(`[...document.querySelectorAll(%s)].filter(e => e.checkVisibility()).map(e => e.textContent)`, quoted))
}

func (b *tab) wantTexts(selector string, want ...string) {
	b.t.Helper()
	if got := b.texts(selector); !slices.Equal(got, want) {
		b.t.Errorf("%s shows %q, want %q", selector, got, want)
	}
}

func (b *tab) unfold() {
	b.t.Helper()
	eval[chromedp.Void](b, `document.querySelectorAll("details").forEach(d => d.open = true)`)
}
