package price

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poolwright/poolwright/internal/catalog"
	"github.com/poolwright/poolwright/internal/plan"
)

const (
	// DefaultWait is how long a price service has to answer, unless the plan takes longer.
	DefaultWait = 2 * time.Second
	// WaitVariable is the environment variable that changes it.
	WaitVariable = "POOLWRIGHT_PRICE_WAIT"
)

// Account names the AWS credentials of a pool. The zero value stands for the environment's.
type Account struct{ Profile, RoleARN string }

// Service says which Source has some machines' prices. Google has one for all, so there only Cloud is set.
type Service struct {
	Cloud   catalog.Cloud
	Region  string
	Spot    bool
	Account Account
}

// Options set up a Pricer.
type Options struct {
	// File overrides the services.
	File  *File
	Cache *Cache
	// Open makes no request. It returns nil for a cloud that has no Source.
	Open func(context.Context, Service) (Source, error)
	// Wait is how long each request has, from its start. With 0, no service is asked.
	Wait time.Duration
}

// Pricer prices the plans of one command. It is for one goroutine.
type Pricer struct {
	options Options
	// running ends the requests. They go on past Price, so that a long apply fills the cache.
	running context.Context
	stop    context.CancelFunc
	lookups map[Service]*lookup
	// unopened says why a service has no lookup.
	unopened map[Service]error
}

// New returns a Pricer, which must be closed.
func New(ctx context.Context, options Options) *Pricer {
	p := &Pricer{options: options, lookups: map[Service]*lookup{}, unopened: map[Service]error{}}
	p.running, p.stop = context.WithCancel(ctx)
	return p
}

// Close ends the requests without waiting for them, since a search for credentials cannot always be ended.
func (p *Pricer) Close() {
	// A wait that Ctrl-C cut short says nothing of the service.
	if p.running.Err() == nil {
		for _, l := range p.lookups {
			l.close()
		}
	}
	p.stop()
	p.options.Cache.close()
}

// Nodes are some machines, by the account that pays for them.
type Nodes map[Account][]plan.Node

// Prefetch starts to get the prices that a plan is likely to need.
func (p *Pricer) Prefetch(nodes Nodes) { p.ask(nodes) }

func (p *Pricer) ask(nodes Nodes) (requests []*request) {
	wanted := map[Service][]Machine{}
	for account, nodes := range nodes {
		for _, node := range nodes {
			if hourly, _ := p.options.File.find(node.MachineType, node.Spot); hourly > 0 || unpriceable(node) != nil || node.Region == "" {
				continue
			}
			if service, machine := serviceOf(account, node), machineOf(node); !slices.Contains(wanted[service], machine) {
				wanted[service] = append(wanted[service], machine)
			}
		}
	}
	for service, machines := range wanted {
		if l, err := p.lookup(service); err == nil && p.options.Wait > 0 {
			requests = append(requests, l.ask(p.running, machines)...)
		}
	}
	return requests
}

var errNoSource = errors.New("only AWS and Google Cloud are asked for prices")

func (p *Pricer) lookup(service Service) (*lookup, error) {
	if p.lookups[service] == nil && p.unopened[service] == nil {
		switch source, err := p.options.Open(p.running, service); {
		case err != nil:
			p.unopened[service] = err
		case source == nil:
			p.unopened[service] = errNoSource
		default:
			p.lookups[service] = newLookup(source, p.options.Cache, p.options.Wait)
		}
	}
	return p.lookups[service], p.unopened[service]
}

func serviceOf(account Account, node plan.Node) Service {
	if node.Cloud != catalog.AWS {
		return Service{Cloud: node.Cloud}
	}
	return Service{Cloud: node.Cloud, Region: node.Region, Spot: node.Spot, Account: account}
}

func machineOf(node plan.Node) Machine {
	m := Machine{Cloud: node.Cloud, Region: node.Region, Type: node.MachineType, Spot: node.Spot, GPUs: node.GPUs, GPUModel: node.GPUModel}
	if node.Cloud == catalog.AWS && !node.Spot && strings.HasPrefix(node.Zone, node.Region+"-") {
		m.Region = strings.TrimRight(node.Zone, "abcdefghijklmnopqrstuvwxyz") // As us-west-2-lax-1a is in us-west-2-lax-1.
	}
	return m
}

// beyondHelp is why a machine has no price, where no price file would give it one.
type beyondHelp string

func (b beyondHelp) Error() string { return string(b) }

const errNoType = beyondHelp("some nodes do not say what machine type they are")

func unpriceable(node plan.Node) error {
	switch {
	case node.MachineType == "":
		return errNoType
	case node.BilledBy != "":
		return beyondHelp(fmt.Sprintf("machines that are billed by %s are not priced", node.BilledBy))
	case node.GPUModel != "" && node.GPUs == 0:
		return beyondHelp("some nodes do not say how many GPUs they have")
	}
	return nil
}
