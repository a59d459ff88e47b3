// Package awssim simulates the parts of AWS that node pools depend on, behind
// the real wire protocols. An action, parameter or filter that it does not
// model is an error, so a client cannot pass a test by being ignored.
//
//	cloud := awssim.New(awssim.Options{})
//	server, err := sandbox.Start(0, cloud)
//
// Nothing runs in the background. The world catches up with the clock whenever
// it is called or inspected.
package awssim

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"github.com/poolwright/poolwright/internal/sandbox"
)

// Options set how long things take. With the zero value, everything that a call
// starts has finished by the time it returns.
type Options struct {
	// AccountID is for an Organization's other accounts. Each is seeded alike. Default: the constant of that name.
	AccountID string

	Now            func() time.Time // default: time.Now
	LaunchDelay    time.Duration    // how long an instance is Pending
	TerminateDelay time.Duration    // how long an instance is Terminating
	DeleteDelay    time.Duration    // the least time that a group shows "Delete in progress"
	// TargetGroupDelay is how long a group takes to join or leave a target group.
	TargetGroupDelay time.Duration
	// GroupQuota is the most Auto Scaling groups in a region, which AWS raises on request. Default: 500.
	GroupQuota int

	NodegroupDelay time.Duration // how long EKS waits before it works on a create, update or delete
	SizeSyncDelay  time.Duration // how long a node group's scalingConfig trails its Auto Scaling group
	// NodeTimeout is how long EKS waits for a node to drain, and for a new one to
	// be Ready. Default: 15 minutes.
	NodeTimeout time.Duration
}

// Cloud is one AWS account. It is safe for concurrent use. Its methods act on
// the seeded Region.
type Cloud struct {
	sandbox.Traffic

	mu             sync.Mutex
	account        *account
	subscribers    []*func(Event)
	delivering     bool
	callingCluster sync.Mutex // held in runClusterCalls
}

// account is the state that regions share.
type account struct {
	options          Options
	now              time.Time
	serial           int
	pageSize         int
	templateLag      time.Duration
	instanceLag      time.Duration
	instanceProfiles map[string]bool
	regions          map[string]*region
	events           []Event // not yet delivered
	roles            map[string]bool
	// metadataTags is the account's default for showing an instance its tags.
	metadataTags bool
	// requiredTag is a key without which a policy denies ec2:RunInstances.
	requiredTag string
}

// region holds the resources. Every operation is one of its methods.
type region struct {
	*account
	name string

	clusters        map[string]*cluster
	parameters      map[string]parameter
	images          map[string]Image
	subnets         map[string]subnet
	securityGroups  map[string]securityGroup
	keyPairs        map[string]bool
	placementGroups map[string]bool
	targetGroups    map[string]bool
	soldOut         map[string]bool // by instance type
	notOffered      []offering
	defaultHopLimit *int
	reservations    map[string]*reservation
	templates       map[string]*template // by ID
	clientTokens    map[string]tokenUse
	configurations  map[string]*configuration
	groups          map[string]*group
	instances       map[string]*instance
	outside         map[string]*instance // those that another service runs
	volumes         map[string]*volume

	nodes                          sandbox.Nodes
	clusterCalls                   []clusterCall // queued by the last advance
	createFailures, updateFailures []issue
	updateHolds                    int
}

// New returns an account that holds everything the examples refer to.
func New(options Options) *Cloud {
	options.AccountID = cmp.Or(options.AccountID, AccountID)
	options.GroupQuota = cmp.Or(options.GroupQuota, 500)
	if options.Now == nil {
		options.Now = time.Now
	}
	options.NodeTimeout = cmp.Or(options.NodeTimeout, 15*time.Minute)
	a := &account{
		options: options, now: options.Now(), instanceProfiles: map[string]bool{}, roles: map[string]bool{}, regions: map[string]*region{},
	}
	a.region(Region).seed()
	return &Cloud{account: a}
}

// AccountID returns the account's ID.
func (c *Cloud) AccountID() string { return c.account.options.AccountID }

func (a *account) iamARN(resource string) string {
	return "arn:aws:iam::" + a.options.AccountID + ":" + resource
}

func (a *account) userARN() string { return a.iamARN("user/sandbox") }

// idPrefix keeps one account's IDs from being another's.
func (a *account) idPrefix() string {
	if a.options.AccountID == AccountID {
		return ""
	}
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(a.options.AccountID)))
}

func (a *account) region(name string) *region {
	if a.regions[name] == nil {
		a.regions[name] = &region{
			account:         a,
			name:            name,
			clusters:        map[string]*cluster{},
			parameters:      map[string]parameter{},
			images:          map[string]Image{},
			subnets:         map[string]subnet{},
			securityGroups:  map[string]securityGroup{},
			keyPairs:        map[string]bool{},
			placementGroups: map[string]bool{},
			targetGroups:    map[string]bool{},
			soldOut:         map[string]bool{},
			reservations:    map[string]*reservation{},
			templates:       map[string]*template{},
			clientTokens:    map[string]tokenUse{},
			configurations:  map[string]*configuration{},
			groups:          map[string]*group{},
			instances:       map[string]*instance{},
			volumes:         map[string]*volume{},
		}
	}
	return a.regions[name]
}

func (a *account) next() int {
	a.serial++
	return a.serial
}

// newID returns IDs that sort in order of creation.
func (a *account) newID(prefix string) string {
	own := a.idPrefix()
	return fmt.Sprintf("%s-%s%0*x", prefix, own, 17-len(own), a.next())
}

func (a *account) newUUID() string { return fmt.Sprintf("00000000-0000-4000-8000-%012x", a.next()) }

func (r *region) arn(service, resource string) string {
	return fmt.Sprintf("arn:aws:%s:%s:%s:%s", service, r.name, r.options.AccountID, resource)
}

// update runs do under the lock. It does the region's due work both before and
// after, and then delivers the events.
func (c *Cloud) update(name string, do func(*region)) {
	defer c.deliver()
	now := c.account.options.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.After(c.account.now) {
		c.account.now = now
	}
	r := c.account.region(name)
	r.advance()
	do(r)
	r.advance()
}

// deliver hands out events in order. One goroutine delivers at a time, also
// what others queue meanwhile, so a subscriber can call back into the cloud.
func (c *Cloud) deliver() {
	c.mu.Lock()
	if c.delivering {
		c.mu.Unlock()
		return
	}
	c.delivering = true
	for len(c.account.events) > 0 {
		events, subscribers := c.account.events, slices.Clone(c.subscribers)
		c.account.events = nil
		c.mu.Unlock()
		for _, event := range events {
			for _, notify := range subscribers {
				(*notify)(event)
			}
		}
		c.mu.Lock()
	}
	c.delivering = false
	c.mu.Unlock()
}
