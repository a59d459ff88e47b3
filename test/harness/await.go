package harness

import "time"

// Patience allows for a busy machine. No test waits it out unless it is failing.
const Patience = time.Minute

// Await waits until done reports true.
func Await(t T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s", Patience, what)
		}
	}
}
