package harness

import (
	"maps"
	"regexp"
	"slices"

	"github.com/poolwright/poolwright/internal/backend/awsapi"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
)

// AWS is a connection to a stand-in for AWS: the sandbox, or moto.
type AWS struct {
	URL string
	// Clients let a test act as someone other than Poolwright.
	Clients *awsapi.Clients
	// Engine reaches this stand-in, and nothing else.
	Engine *engine.Engine
	// Sources is what the engine's bootstraps may read. A test may change it
	// between commands.
	Sources bootstrap.Sources
	// TakeCalls returns the calls served since it was last used.
	TakeCalls func(t T) Calls
}

// Calls counts calls by their action.
type Calls map[string]int

// Total returns the number of calls.
func (c Calls) Total() int {
	total := 0
	for _, count := range c {
		total += count
	}
	return total
}

var readAction = regexp.MustCompile(`^(\w+\.)?(Describe|Get|List|AssumeRole|GET )`)

// Writes returns the actions that are not known to be reads.
func (c Calls) Writes() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c)), readAction.MatchString)
}

func connectAWS(e endpoint) *AWS {
	a := &AWS{URL: e.url, Clients: e.awsClients(sandbox.AWSRegion)}
	a.Engine = e.engine(&a.Sources)
	return a
}

func connectSimulatedAWS(e endpoint, cloud *awssim.Cloud) *AWS {
	a := connectAWS(e)
	a.TakeCalls = func(T) Calls {
		calls := Calls{}
		for _, call := range cloud.Calls() {
			calls[call.Action]++
		}
		cloud.ResetCalls()
		return calls
	}
	return a
}

// Env returns a whole environment for a program, which leads only to this stand-in.
func (a *AWS) Env() []string {
	return (&sandbox.Server{URL: a.URL}).Env()
}

// Sandbox is the simulated AWS on loopback.
type Sandbox struct {
	*AWS
	Cloud *awssim.Cloud
}

// StartSandbox serves a new account on loopback until the test ends.
func StartSandbox(t T, options awssim.Options) *Sandbox {
	t.Helper()
	cloud := awssim.New(options)
	return &Sandbox{AWS: connectSimulatedAWS(serve(t, cloud), cloud), Cloud: cloud}
}
