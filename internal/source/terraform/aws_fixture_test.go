package terraform_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolwright/poolwright/internal/checker"
	"github.com/poolwright/poolwright/internal/cluster"
	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/source"
	"github.com/poolwright/poolwright/internal/source/terraform"
)

// attrs are a resource's or a block's attributes. A value may be afterApply or a marked one.
type attrs map[string]any

type (
	unknownMark struct{}
	marked      struct{ value any }
)

var afterApply = unknownMark{}

func (a attrs) with(edits ...attrs) attrs {
	edited := maps.Clone(a)
	for _, edit := range edits {
		maps.Copy(edited, edit)
	}
	return edited
}

func listOf(items ...any) []any { return items }

// splitMarks returns a value as a plan holds it: its data, what is unknown of it, and what is sensitive.
func splitMarks(value any) (data, unknown, sensitive any) {
	switch value := value.(type) {
	case unknownMark:
		return nil, true, false
	case marked:
		data, unknown, _ = splitMarks(value.value)
		return data, unknown, true
	case attrs:
		if value == nil {
			return nil, false, false
		}
		data, unknown, sensitive := attrs{}, attrs{}, attrs{}
		for key, entry := range value {
			if data[key], unknown[key], sensitive[key] = splitMarks(entry); unknown[key] == true {
				delete(data, key)
			}
		}
		return data, unknown, sensitive
	case []any:
		data, unknown, sensitive := make([]any, len(value)), make([]any, len(value)), make([]any, len(value))
		for i, item := range value {
			data[i], unknown[i], sensitive[i] = splitMarks(item)
		}
		return data, unknown, sensitive
	default:
		return value, false, false
	}
}

// planned returns an entry of resource_changes. Its address is TYPE.NAME, or module.NAME.TYPE.NAME.
func planned(address, actions string, before, after attrs) attrs {
	parts := strings.Split(address, ".")
	change := attrs{"actions": strings.Split(actions, ",")}
	change["before"], _, change["before_sensitive"] = splitMarks(before)
	change["after"], change["after_unknown"], change["after_sensitive"] = splitMarks(after)
	return attrs{
		"address": address, "module_address": strings.Join(parts[:len(parts)-2], "."), "mode": "managed", "type": parts[len(parts)-2],
		"change": change,
	}
}

func planJSON(resources []attrs, more ...attrs) []byte {
	document, err := json.Marshal(attrs{"format_version": "1.2", "planned_values": attrs{}, "resource_changes": resources}.with(more...))
	if err != nil {
		panic(err)
	}
	return document
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func kubeletFlags(flags string) string {
	return encoded("#!/bin/bash\n/etc/eks/bootstrap.sh prod --kubelet-extra-args '" + flags + "'\n")
}

// webCluster has four m5.large nodes in two zones, with one pod of shop on each and a budget that lets one go.
func webCluster(edits ...func(*cluster.Snapshot)) *cluster.Snapshot {
	s := &cluster.Snapshot{ServerVersion: "v1.33.1"}
	for i := range 4 {
		node := f.Node(fmt.Sprint("n", i), "us-east-1"+string("ab"[i%2]), f.Has("cpu=1930m,memory=7000Mi,pods=29"))
		maps.Copy(node.Labels, f.Labels("kubernetes.io/arch=amd64,kubernetes.io/os=linux,node.kubernetes.io/instance-type=m5.large,"+
			"topology.kubernetes.io/region=us-east-1,role=web,"+source.EKSLabel+"=web-1,"+source.OceanLabel+"=ols-1"))
		node.Spec.ProviderID, node.Status.NodeInfo.KubeletVersion = fmt.Sprint("aws:///us-east-1a/i-", i), "v1.33.0-eks-1"
		s.Nodes = append(s.Nodes, node)
	}
	running("shop", 4, f.Wants("cpu=600m"))(s)
	budget := f.Budget("app=shop", 4, 3)
	budget.Spec.MaxUnavailable = new(intstr.FromInt32(1))
	budget.Status.CurrentHealthy, budget.Status.DisruptionsAllowed = 4, 1
	s.Budgets = append(s.Budgets, budget)
	for _, edit := range edits {
		edit(s)
	}
	return s
}

// running adds Ready pods of a workload, one node after another.
func running(app string, count int, edits ...f.Edit) func(*cluster.Snapshot) {
	return func(s *cluster.Snapshot) {
		for i := range count {
			pod := f.Pod(fmt.Sprint(app, "-", i), s.Nodes[i%len(s.Nodes)].Name, edits...)
			pod.Status.Phase = corev1.PodRunning
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			s.Pods = append(s.Pods, pod)
		}
	}
}

func selecting(labels string) *cluster.Snapshot {
	return webCluster(running("picky", 1, f.Selects(labels)))
}

func labelled(key, value string) func(*cluster.Snapshot) {
	return func(s *cluster.Snapshot) {
		for _, node := range s.Nodes {
			node.Labels[key] = value
		}
	}
}

// account is an AWS that knows only what it is given.
type account struct {
	instances []string
	hooks     map[string]time.Duration
	zones     []string
	images    map[string][2]string
	versions  map[string]terraform.LaunchTemplate
}

var errDenied = errors.New("access denied")

func orDenied[T any](value T, known bool) (T, error) {
	if !known {
		return value, errDenied
	}
	return value, nil
}

func (a account) Instances(context.Context, string, string) ([]string, error) {
	return orDenied(a.instances, a.instances != nil)
}

func (a account) TerminationHooks(context.Context, string, string) (map[string]time.Duration, error) {
	return orDenied(a.hooks, a.hooks != nil)
}

func (a account) Zones(context.Context, string, []string) ([]string, error) {
	return orDenied(a.zones, a.zones != nil)
}

func (a account) Image(_ context.Context, _, id string) (name, architecture string, err error) {
	image, known := a.images[id]
	_, err = orDenied(image, known)
	return image[0], image[1], err
}

func (a account) LaunchTemplate(_ context.Context, _, _, _, version string) (terraform.LaunchTemplate, error) {
	template, known := a.versions[version]
	return orDenied(template, known)
}

// planCase is a plan, and its verdict on a cluster.
type planCase struct {
	resources []attrs
	// more holds other keys of the plan.
	more attrs
	// cluster is webCluster() by default.
	cluster    *cluster.Snapshot
	aws        terraform.AWS
	kubeconfig terraform.Kubeconfig
	nodes      []string
	// want lists "unchecked" and the blockers, as CODE:NAME. The name is left out where it is the resource's.
	want string
	// says are texts of the result, and hides are not.
	says, hides []string
	// quiet says that there is no warning either.
	quiet bool
}

func (c planCase) check(t *testing.T) *plan.Plan {
	t.Helper()
	p, err := terraform.Read(bytes.NewReader(planJSON(c.resources, c.more)))
	if err != nil {
		t.Fatal(err)
	}
	selectors, err := p.ParseNodes(c.nodes)
	if err != nil {
		t.Fatal(err)
	}
	if c.cluster == nil {
		c.cluster = webCluster()
	}
	changes, err := terraform.Changes(t.Context(), p, c.cluster, terraform.Options{Nodes: selectors, AWS: c.aws, Kubeconfig: c.kubeconfig})
	if err != nil {
		t.Fatal(err)
	}
	return checker.Check(t.Context(), checker.Request{Snapshot: c.cluster, Changes: changes})
}

func verdictOf(result *plan.Plan, withWarnings bool) string {
	var verdict []string
	for _, r := range result.Resources {
		if r.Impact.Reason != "" {
			verdict = append(verdict, "unchecked")
		}
		for _, finding := range r.Impact.Findings {
			text := string(finding.Code)
			if !strings.HasPrefix(finding.Object, r.Kind) {
				text += ":" + finding.Object[strings.LastIndex(finding.Object, "/")+1:]
			}
			if finding.Blocks() || withWarnings {
				verdict = append(verdict, text)
			}
		}
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(verdict))), " ")
}

func runPlans(t *testing.T, cases map[string]planCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			result := c.check(t)
			shown, err := json.Marshal(result.Resources)
			if err != nil {
				t.Fatal(err)
			}
			if got := verdictOf(result, c.quiet); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			for _, text := range c.says {
				if !bytes.Contains(shown, []byte(text)) {
					t.Errorf("it does not say %q", text)
				}
			}
			for _, text := range c.hides {
				if bytes.Contains(shown, []byte(text)) {
					t.Errorf("it says %q", text)
				}
			}
			if t.Failed() {
				t.Log(string(shown))
			}
		})
	}
}
