package rollout

import (
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/hint"
)

// WindowClosed is no failure: nodes are left to drain, and their pool's maintenance window does not allow that now.
type WindowClosed struct {
	// Opens is in the window's time zone.
	Opens time.Time
}

func (e *WindowClosed) Error() string {
	return "its maintenance window is closed until " + e.Opens.Format("Mon 2006-01-02 15:04 MST")
}

// Hint implements hint.Hinter.
func (e *WindowClosed) Hint() hint.Hint { return hint.Hint{Kind: hint.AwaitWindow} }

// CheckWindow returns nil if a drain may start now, as it always may with no window.
func CheckWindow(window *v1.Window) *WindowClosed {
	if window == nil {
		return nil
	}
	now := time.Now()
	if opens := window.NextOpen(now); opens.After(now) {
		return &WindowClosed{Opens: opens}
	}
	return nil
}

// readyToWait reports a rollout whose window has closed, and that has no new node left to watch.
func (r *run) readyToWait(v view) bool {
	return v.windowClosed != nil && !r.canary.soaking && v.unlaunched() == 0 && len(v.ready(v.new)) == len(v.new) &&
		(len(v.outdated) > 0 || len(v.current) > v.target)
}
