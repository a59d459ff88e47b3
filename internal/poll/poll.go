// Package poll waits with backoff, for cloud APIs, which have no watches.
package poll

import (
	"context"
	"time"
)

// shortest is the first pause. It is short because many operations are over at once.
const shortest = 25 * time.Millisecond

// Longest is the usual cap on the pause between two polls.
const Longest = 5 * time.Second

// Backoff yields pauses that grow by half, up to Longest.
type Backoff struct {
	// First, if set, makes the first pause longer than usual.
	First, Longest time.Duration
	last           time.Duration
}

// Next returns the next pause.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(b.last*3/2, b.First, shortest), b.Longest)
	return b.last
}

// Reset starts again from the first pause.
func (b *Backoff) Reset() { b.last = 0 }

// Until calls check, with pauses of up to longest, until it is done or fails,
// or the context ends.
func Until(ctx context.Context, longest time.Duration, check func() (done bool, err error)) error {
	backoff := Backoff{Longest: longest}
	for {
		done, err := check()
		if done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(backoff.Next()):
		}
	}
}
