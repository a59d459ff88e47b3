// Package spotsim simulates Spot's Ocean for AWS behind its REST protocol. A
// call, parameter or field that Spot does not document is an error, so a client
// cannot pass a test by being ignored. Where Spot's documents are silent, it
// takes the reading that is hardest on a client.
//
//	cloud := spotsim.New(aws, spotsim.Options{})
//	server, err := sandbox.Start(0, aws, cloud)
//
// Nothing runs in the background. The world catches up with the clock whenever
// it is called or looked at. Ocean's autoscaler is not simulated: beyond a
// launch spec's minimum, nodes come and go when a test calls Scale.
package spotsim

import (
	"fmt"
	"time"

	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	"github.com/poolwright/poolwright/internal/sandbox/sim"
)

// Options set the world's pace. With the zero value, everything that a call
// starts has finished by the time that it can next be seen.
type Options struct {
	Now         func() time.Time // default: time.Now
	LaunchDelay time.Duration    // how long an instance is launching
	// Patience is how long a roll waits for a new node to be Ready, and then for
	// a drain that is getting nowhere.
	Patience time.Duration
}

// Cloud is one Spot organization. It is safe for concurrent use.
type Cloud struct {
	sandbox.Traffic

	world *world
}

// world holds the resources. Every call is one of its methods, and runs under its lock.
type world struct {
	*sim.World
	options Options
	aws     *awssim.Cloud
	stamped time.Time

	clusters  []*cluster
	specs     []*spec
	instances []*instance
	rolls     []*roll

	rollRefusals []error
	failingRolls int
	holds        int
	exchanges    []Exchange

	nodes sandbox.Nodes
}

// New returns an organization with one Ocean cluster and no launch specs. It
// looks up images, subnets and security groups in aws, and launches nothing there.
func New(aws *awssim.Cloud, options Options) *Cloud {
	w := &world{options: options, aws: aws}
	w.World = sim.NewWorld(options.Now, w.catchUp)
	w.addCluster(OceanID, OceanName)
	return &Cloud{world: w}
}

func (c *Cloud) in(do func(*world)) { c.world.In(func() { do(c.world) }) }

func (c *Cloud) locked(do func(*world)) { c.world.Locked(func() { do(c.world) }) }

func (w *world) catchUp() {
	w.keepMinimums()
	w.boot()
	w.retire()
	for i := 0; i < len(w.rolls); i++ {
		w.advance(w.rolls[i])
	}
}

// stamp returns the time to the millisecond, and never the same one twice.
func (w *world) stamp() time.Time {
	w.stamped = w.stamped.Add(time.Millisecond)
	if now := w.Now.Truncate(time.Millisecond); now.After(w.stamped) {
		w.stamped = now
	}
	return w.stamped
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func (w *world) newID(prefix string) string { return fmt.Sprintf("%s-%08x", prefix, w.Next()) }
