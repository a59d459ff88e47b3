package v1

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
)

var (
	clusterPattern = lazyRegexp(`^[0-9A-Za-z][\w.-]{0,99}$`)
	ownerPattern   = lazyRegexp(`^[\w@][\w.:/@-]{0,127}$`)
	versionPattern = lazyRegexp(`^v?1\.\d{1,3}(\.\d{1,3})?$`)
	percentPattern = lazyRegexp(`^(100|\d{1,2})%$`)
)

// Validate implements Object.
func (p *WorkerPool) Validate() []Fault {
	c, s, spec := &checker{}, &p.Spec, Path{"spec"}
	c.require(Path{"metadata", "name"}, p.Name != "", "name the pool, as in name: web")
	c.poolName(Path{"metadata", "name"}, p.Name)
	c.require(spec.Child("cluster"), s.Cluster != "", "name the cluster that the nodes join")
	c.matches(spec.Child("cluster"), s.Cluster, clusterPattern, "use up to 100 letters, digits and ._-")
	c.owner(s.Owner)
	c.replaces(spec.Child("replaces"), p)
	c.size(spec.Child("size"), s.Size)
	unique(c, spec.Child("machineTypes"), s.MachineTypes, func(t string) string { return t })
	for i, zone := range s.Zones {
		c.require(spec.Child("zones").Index(i), zone != "", "name a zone, or remove the item")
	}
	oneOf(c, spec.Child("capacityType"), s.CapacityType, OnDemand, SpotCapacity, Preemptible, CapacityBlock)
	c.labels(spec.Child("labels"), s.Labels)
	c.taints(spec.Child("taints"), s.Taints)
	for _, key := range slices.Sorted(maps.Keys(s.Tags)) {
		if s.Ignore.Tags.Match(key) {
			c.fail(spec.Child("tags", key), "is both set here and matched by ignore.tags", "remove it from one of them")
		}
	}
	c.rollout(spec.Child("rollout"), s.Rollout)
	c.block(spec, p)
	return c.faults
}

// block checks that the pool has exactly one backend block, and then that block.
func (c *checker) block(spec Path, p *WorkerPool) {
	var all []Backend
	var present []option
	for _, field := range blockFields {
		all = append(all, field.backend)
		if field.get(&p.Spec) != nil {
			present = append(present, option{string(field.backend), true})
		}
	}
	switch len(present) {
	case 0:
		c.fail(spec, "does not say where the pool runs", "add an "+listOf(all, "or")+" block")
	case 1:
		p.Spec.Block().validate(c, p)
	default:
		c.exactlyOne(spec, present...)
	}
}

func (c *checker) owner(owner string) {
	c.matches(Path{"spec", "owner"}, owner, ownerPattern, "use up to 128 letters, digits and ._:/@-")
}

func (c *checker) poolName(at Path, name string) {
	if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		c.fail(at, fmt.Sprintf("%q is not a valid name", name), "use up to 63 lower-case letters, digits and inner hyphens")
	}
}

func (c *checker) replaces(at Path, p *WorkerPool) {
	ref, own := p.Spec.Replaces, p.Identity()
	if ref == nil {
		return
	}
	c.poolName(at.Child("name"), ref.Name)
	from := p.Spec.replaceableBackends()
	if ref.Backend != "" && from != nil && !slices.Contains(from, ref.Backend) {
		c.fail(at.Child("backend"), fmt.Sprintf("%q is not a backend that %s can take over from", ref.Backend, own.Backend),
			"use "+listOf(from, "or")+", or remove it")
	}
	if cmp.Or(ref.Name, own.Name) == own.Name && cmp.Or(ref.Backend, own.Backend) == own.Backend {
		c.fail(at, "names this very pool", "name the pool that this one takes over from")
	}
}

func (c *checker) size(at Path, s Size) {
	c.inRange(at.Child("min"), s.Min, 0, math.MaxInt32)
	maximum := cmp.Or(s.Max, s.Desired)
	if maximum == nil {
		c.require(at.Child("max"), false, "give the most nodes that the pool may have, or a fixed desired count")
		return
	}
	if *maximum < s.Min {
		c.fail(at.Child("min"), fmt.Sprintf("%d is above the pool's most, %d", s.Min, *maximum), "lower min, or set max to at least that")
		return
	}
	for _, count := range []struct {
		name  string
		value *int32
	}{{"desired", s.Desired}, {"initial", s.Initial}} {
		if count.value != nil {
			c.inRange(at.Child(count.name), *count.value, s.Min, *maximum)
		}
	}
	if s.Desired != nil && s.Initial != nil && *s.Desired != *s.Initial {
		c.fail(at.Child("initial"), "contradicts desired, which fixes the count", "keep one of them")
	}
	if s.Desired != nil && s.Autoscaling != nil && *s.Autoscaling {
		c.fail(at.Child("autoscaling"), "contradicts desired: each apply would undo the autoscaler's work",
			"use initial in place of desired")
	}
}

func (c *checker) labels(at Path, labels map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if c.nodeKey(at.Child(key), key) && !kubeletMaySet(key) {
			c.fail(at.Child(key), "the kubelet refuses this label and would not start",
				"use a key outside kubernetes.io and k8s.io, or one under node.kubernetes.io")
		}
		c.nodeValue(at.Child(key), labels[key])
	}
}

func (c *checker) taints(at Path, taints []Taint) {
	for i, taint := range taints {
		at := at.Index(i)
		c.require(at.Child("key"), taint.Key != "", "give the taint a key")
		if taint.Key != "" {
			c.nodeKey(at.Child("key"), taint.Key)
		}
		c.nodeValue(at.Child("value"), taint.Value)
		c.require(at.Child("effect"), taint.Effect != "", "use "+listOf(taintEffects, "or"))
		oneOf(c, at.Child("effect"), taint.Effect.Canonical(), taintEffects...)
	}
	unique(c, at, taints, func(t Taint) string { return t.Key + ":" + string(t.Effect.Canonical()) })
}

// nodeKey checks the key of a label or taint, and reports whether it is valid.
func (c *checker) nodeKey(at Path, key string) bool {
	switch {
	case len(validation.IsQualifiedName(key)) > 0:
		c.fail(at, fmt.Sprintf("%q is not a valid key", key),
			"use up to 63 letters, digits and inner ._-, after an optional prefix such as example.com/")
	case strings.HasPrefix(key, Group+"/"):
		c.fail(at, "keys under "+Group+" are Poolwright's own", "use another prefix")
	default:
		return true
	}
	return false
}

func (c *checker) nodeValue(at Path, value string) {
	if len(validation.IsValidLabelValue(value)) > 0 {
		c.fail(at, fmt.Sprintf("%q is not a valid value", value), "use up to 63 letters, digits and inner ._-")
	}
}

var kubeletLabels = []string{
	"kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch",
	"topology.kubernetes.io/zone", "topology.kubernetes.io/region",
	"beta.kubernetes.io/os", "beta.kubernetes.io/arch", "beta.kubernetes.io/instance-type",
	"failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region",
}

// kubeletMaySet applies the rule by which the kubelet checks --node-labels.
func kubeletMaySet(key string) bool {
	prefix, _, found := strings.Cut(key, "/")
	under := func(domain string) bool { return prefix == domain || strings.HasSuffix(prefix, "."+domain) }
	reserved := found && (under("kubernetes.io") || under("k8s.io"))
	return !reserved || under("kubelet.kubernetes.io") || under("node.kubernetes.io") || slices.Contains(kubeletLabels, key)
}

func (c *checker) rollout(at Path, r Rollout) {
	c.countOrPercent(at.Child("maxSurge"), r.MaxSurge)
	c.countOrPercent(at.Child("maxUnavailable"), r.MaxUnavailable)
	if isZero(r.MaxSurge) && isZero(r.MaxUnavailable) {
		c.fail(at.Child("maxUnavailable"), "is 0 and so is maxSurge, so no node could ever be replaced", "raise one of them")
	}
	c.timeout(at.Child("drainTimeout"), r.DrainTimeout)
	c.timeout(at.Child("readyTimeout"), r.ReadyTimeout)
	if r.Soak != nil && r.Soak.Duration < 0 {
		c.fail(at.Child("soak"), r.Soak.Duration.String()+" is negative", "use a duration such as 2m, or 0 to skip the soak")
	}
	oneOf(c, at.Child("onFailure"), r.OnFailure, OnFailureRollback, OnFailureStop)
	oneOf(c, at.Child("strategy"), r.Strategy, StrategyNative, StrategySuccessor)
	c.inRange(at.Child("wave"), r.Wave, 0, math.MaxInt32)
	c.window(at.Child("window"), r.Window)
	for i, allowance := range r.Allow {
		if fault := CheckAllowance(allowance); fault != nil {
			c.fail(at.Child("allow").Index(i), fault.Cause, fault.Fix)
		}
	}
}

func (c *checker) countOrPercent(at Path, countOrPercent *intstr.IntOrString) {
	switch {
	case countOrPercent == nil:
	case countOrPercent.Type == intstr.Int:
		c.inRange(at, countOrPercent.IntVal, 0, math.MaxInt32)
	case !percentPattern().MatchString(countOrPercent.StrVal):
		c.fail(at, fmt.Sprintf("%q is not valid", countOrPercent.StrVal), "use a count such as 2, or a percentage up to 100%")
	}
}

// countOf returns an amount that is a count, or else 0.
func countOf(amount *intstr.IntOrString) int {
	if amount == nil {
		return 0
	}
	return int(amount.IntVal)
}

func (c *checker) timeout(at Path, d *metav1.Duration) {
	if d != nil && d.Duration <= 0 {
		c.fail(at, "must be longer than zero", "use a duration such as 10m")
	}
}
