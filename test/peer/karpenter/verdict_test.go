//go:build peer && linux

package karpenter

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/checker"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/source/karpenter"
)

// verdict is what the check says of an edit.
type verdict struct {
	// replaced are the nodes that are said to drift or be deleted.
	replaced []string
	// blocked counts each workload's pods that are said to have no place.
	blocked map[string]int
	// shared counts more such pods, which may be any of the rivals'.
	shared int
	rivals map[string]bool
	// unsure holds the workloads of which it cannot tell.
	unsure map[string]bool
}

var (
	// podCount ends each cause in a finding's message.
	podCount = regexp.MustCompile(`\((\d+) pods?\)`)
	// sharedCount is in the cause that several workloads have in common.
	sharedCount = regexp.MustCompile(`at least (\d+) `)
	// onlyImages matches a doubt that says nothing of placement, and so excuses no Pending pod.
	onlyImages = regexp.MustCompile(`^([^;]*container images[^;]*(; |$))+$`)
)

func (v verdict) blocks() bool { return len(v.blocked)+len(v.rivals) > 0 }

// predict asks the check about the edit, before any of it is made.
func (t *trial) predict(snapshot *cluster.Snapshot, edit karpenter.Edit) verdict {
	changes, err := karpenter.Changes(snapshot, edit)
	must(t.t, err)
	v := verdict{blocked: map[string]int{}, rivals: map[string]bool{}, unsure: map[string]bool{}}
	for _, change := range changes {
		if change.Unchecked != "" {
			t.t.Fatalf("%s was not checked: %s", change.Object(), change.Unchecked)
		}
		if removal := change.Group.Removal; !removal.Later {
			v.replaced = append(v.replaced, removal.Nodes...)
		}
	}
	for _, resource := range checker.Check(t.ctx, checker.Request{Snapshot: snapshot, Changes: changes}).Resources {
		t.tell("check: %s: %s", resource.Name, resource.Summary)
		for _, finding := range resource.Impact.Findings {
			t.tell("check: %s %s %s: %s", finding.Severity, finding.Code, finding.Object, finding.Message)
			t.record(&v, finding)
		}
	}
	return v
}

func (t *trial) record(v *verdict, finding impact.Finding) {
	name, ofWorkload := strings.CutPrefix(finding.Object, ownerKind+"/"+t.namespace+"/")
	if !ofWorkload {
		return
	}
	if finding.Code == v1.NotSimulated && !onlyImages.MatchString(finding.Message) {
		v.unsure[name] = true
	}
	if finding.Code != v1.Unschedulable && finding.Code != v1.NoCapacity {
		return
	}
	counts := podCount.FindAllStringSubmatch(finding.Message, -1)
	if shared := sharedCount.FindStringSubmatch(finding.Message); shared != nil {
		v.shared, v.rivals[name] = max(v.shared, t.number(shared[1])), true
	} else if counts == nil {
		t.t.Fatalf("this blocker does not say how many pods have no place: %+v", finding)
	}
	for _, count := range counts {
		v.blocked[name] += t.number(count[1])
	}
}

func (t *trial) number(text string) int {
	n, err := strconv.Atoi(text)
	must(t.t, err)
	return n
}

// editAsGiven goes through the file that a user would give.
func (t *trial) editAsGiven() (given karpenter.Edit) {
	var documents [][]byte
	for _, p := range t.edit.applied() {
		text, err := yaml.Marshal(p.manifest())
		must(t.t, err)
		documents = append(documents, text)
	}
	if len(documents) > 0 {
		objects, err := karpenter.Parse(bytes.Join(documents, []byte("---\n")))
		must(t.t, err)
		given.Apply = objects
	}
	if t.edit.deleted {
		given.Delete = []string{t.edit.main.name}
	}
	return given
}

// snapshot reads the cluster as the product does, and leaves out the other scenarios.
func (t *trial) snapshot() *cluster.Snapshot {
	reader := kube.New("rig", t.client)
	nodes, err := reader.Nodes(t.ctx)
	must(t.t, err)
	nodes = slices.DeleteFunc(nodes, func(node *corev1.Node) bool { return node.Labels[caseLabel] != t.namespace })
	s, err := reader.ReadSnapshot(t.ctx, nodes)
	must(t.t, err)
	s.Pods = slices.DeleteFunc(s.Pods, func(pod *cluster.Pod) bool { return pod.Namespace != t.namespace })
	s.DaemonSets = slices.DeleteFunc(s.DaemonSets, func(set *appsv1.DaemonSet) bool { return set.Namespace != t.namespace })
	s.NodePools = slices.DeleteFunc(s.NodePools, func(p *cluster.NodePool) bool { return !slices.Contains(t.poolNames, p.Name) })
	s.NodeClaims = slices.DeleteFunc(s.NodeClaims, func(claim *cluster.NodeClaim) bool { return claim.Labels[caseLabel] != t.namespace })
	return s
}
