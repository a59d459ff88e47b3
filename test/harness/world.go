package harness

import (
	"sync"
	"time"

	"github.com/poolwright/poolwright/internal/backend/gcpapi"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	gcpsim "github.com/poolwright/poolwright/internal/sandbox/google"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	spotsim "github.com/poolwright/poolwright/internal/sandbox/spot"
	"github.com/poolwright/poolwright/test/harness/discovery"
)

// Options set how long things take in a World. With the zero value, nothing takes any time.
type Options struct {
	AWS     awssim.Options
	Google  gcpsim.Options
	Spot    spotsim.Options
	Cluster kubesim.Options
	// Intercept, if set, is given the clouds, and returns what the engine calls in their place.
	Intercept func(clouds ...sandbox.Cloud) sandbox.Cloud
}

// Realistic has delays of the order of those in a real cloud and cluster.
var Realistic = Options{
	AWS: awssim.Options{
		LaunchDelay: 30 * time.Second, TerminateDelay: 30 * time.Second, DeleteDelay: 30 * time.Second, NodegroupDelay: 10 * time.Second,
	},
	Google: gcpsim.Options{OperationDelay: 10 * time.Second, BootDelay: 30 * time.Second},
	Spot:   spotsim.Options{LaunchDelay: 30 * time.Second, NodeTimeout: 10 * time.Minute},
	Cluster: kubesim.Options{
		BootDelay: 30 * time.Second, PodStartDelay: 10 * time.Second, PodStopDelay: 5 * time.Second, DetachDelay: 5 * time.Second,
	},
}

// OwnRole is a role of a World's first account, which DefaultKey may assume.
const OwnRole = "arn:aws:iam::" + awssim.AccountID + ":role/poolwright"

// World is every simulated cloud in memory, and an engine that has every
// backend. The engine keeps the program's own polls and timeouts, so a World
// belongs in a Bubble.
type World struct {
	*AWS
	AWSCloud    *awssim.Cloud
	GoogleCloud *gcpsim.Cloud
	SpotCloud   *spotsim.Cloud
	// Organization has AWSCloud, in which DefaultKey is a user, and the accounts that AddAccount has added.
	Organization *awssim.Organization
	// GoogleClients let a test act as someone other than Poolwright.
	GoogleClients *gcpapi.Clients
	// Cluster is nil until AttachCluster.
	Cluster *kubesim.Cluster
	// Workloads are those that Deploy has started.
	Workloads []kubesim.Workload
	// Defaults is YAML that every Request loads before its own files.
	Defaults string

	t       T
	options Options
}

// NewWorld returns clouds with no pools. An exchange that Google's discovery
// documents do not allow fails the test.
func NewWorld(t T, options Options) *World {
	t.Helper()
	w := &World{t: t, options: options, AWSCloud: awssim.New(options.AWS), GoogleCloud: gcpsim.New(options.Google)}
	w.SpotCloud = spotsim.New(w.AWSCloud, options.Spot)
	w.Organization = awssim.NewOrganization()
	w.Organization.AddRole(w.AWSCloud, "poolwright", w.Organization.AddUser(w.AWSCloud, DefaultKey))
	clouds := []sandbox.Cloud{w.Organization, w.SpotCloud, discovery.Wrap(t, w.GoogleCloud)}
	if options.Intercept != nil {
		clouds = []sandbox.Cloud{options.Intercept(clouds...)}
	}
	e := inMemory(clouds...)
	w.AWS = connectSimulatedAWS(e, w.AWSCloud)
	var err error
	w.GoogleClients, err = e.googleClients()
	Must(t, err)
	return w
}

// AttachCluster starts a cluster that the machines of every cloud join, and connects the engine to it.
func (w *World) AttachCluster() {
	w.Cluster = kubesim.New(w.AWSCloud, w.options.Cluster)
	w.t.Cleanup(w.Cluster.Close)
	w.Cluster.AddFleet(w.GoogleCloud)
	w.Cluster.AddFleet(w.SpotCloud)
	w.AWSCloud.Join(w.Cluster)
	w.GoogleCloud.Join(w.Cluster)
	w.SpotCloud.Join(w.Cluster)
	w.Engine.Connect = func(string) (*kube.Client, error) { return kube.New("sim", w.Cluster.Client()), nil }
	w.advanceClouds()
}

// Account is another AWS account of a World, with a cluster of its own.
type Account struct {
	Cloud   *awssim.Cloud
	Cluster *kubesim.Cluster
	// Role is the ARN of a role that the World's first account may assume.
	Role string
}

// AddAccount adds one that is seeded like the first. The name is that of its profile, and of its cluster's context.
// Call it after AttachCluster.
func (w *World) AddAccount(id, name string) *Account {
	options := w.options.AWS
	options.AccountID = id
	a := &Account{Cloud: awssim.New(options)}
	w.Organization.AddUser(a.Cloud, name)
	a.Role = w.Organization.AddRole(a.Cloud, "poolwright", "arn:aws:iam::"+awssim.AccountID+":root")
	a.Cluster = kubesim.New(a.Cloud, w.options.Cluster)
	w.t.Cleanup(a.Cluster.Close)
	a.Cloud.Join(a.Cluster)
	others := w.Engine.Connect
	w.Engine.Connect = func(kubeContext string) (*kube.Client, error) {
		if kubeContext == name {
			return kube.New(name, a.Cluster.Client()), nil
		}
		return others(kubeContext)
	}
	return a
}

// advanceClouds keeps the clouds at work between calls. By itself, a simulation catches up only when it is called.
func (w *World) advanceClouds() {
	ctx := w.t.Context()
	var background sync.WaitGroup
	background.Go(func() {
		for ticks := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				w.AWSCloud.Advance()
				w.GoogleCloud.Advance()
				w.SpotCloud.Advance()
			}
		}
	})
	w.t.Cleanup(background.Wait)
}

// Deploy starts workloads once the nodes have joined, waits for their pods, and resets the cluster's report.
func (w *World) Deploy(workloads ...kubesim.Workload) {
	w.t.Helper()
	w.Workloads = append(w.Workloads, workloads...)
	Must(w.t, w.Cluster.Settle(w.t.Context()))
	Must(w.t, w.Cluster.Add(workloads...))
	Must(w.t, w.Cluster.Settle(w.t.Context()))
	w.Cluster.ResetReport()
}

// Request returns the request for some YAML files, with no flag set.
func (w *World) Request(files ...string) engine.Request {
	w.t.Helper()
	if w.Defaults != "" {
		files = append([]string{w.Defaults}, files...)
	}
	return engine.Request{Objects: Load(w.t, files...)}
}

// Plan returns the plan for some files.
func (w *World) Plan(files ...string) *plan.Plan {
	w.t.Helper()
	return Plan(w.t, w.Engine, w.Request(files...))
}

// Apply applies some files, checks that the next plan is empty, and returns the plan that was applied.
func (w *World) Apply(files ...string) *plan.Plan {
	w.t.Helper()
	return Apply(w.t, w.Engine, w.Request(files...))
}

// Try applies some files, and returns the error.
func (w *World) Try(files ...string) error {
	w.t.Helper()
	_, err := w.Engine.Apply(w.t.Context(), w.Request(files...), nil)
	return err
}
