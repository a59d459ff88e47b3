package kube

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/poolwright/poolwright/internal/cluster"
)

const (
	classSecret = "not-for-snapshots"
	leasesPath  = "/apis/coordination.k8s.io/v1/leases"
)

// karpenterReplies is by path, with the token of a page after "?".
func karpenterReplies() map[string]string {
	const pool = `{"metadata": {"name": %q}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}, "spec": {"template": {
		"metadata": {"annotations": {"token": "` + classSecret + `"}},
		"spec": {"nodeClassRef": {"group": "example.com", "kind": "OtherNodeClass", "name": "x"}}}}}`
	return map[string]string{
		"/apis": `{"kind": "APIGroupList", "groups": [{"name": "apps"}, {"name": "example.com", "versions": [{"groupVersion": "example.com/v2"}]},
			{"name": "karpenter.k8s.aws", "versions": [{"groupVersion": "karpenter.k8s.aws/v1"}, {"groupVersion": "karpenter.k8s.aws/v1beta1"}]}]}`,
		leasesPath:                             `{"apiVersion": "coordination.k8s.io/v1", "kind": "LeaseList"}`,
		"/apis/karpenter.sh/v1":                `{"kind": "APIResourceList"}`,
		"/apis/karpenter.sh/v1/nodepools":      `{"kind": "List", "metadata": {"continue": "more"}, "items": [` + fmt.Sprintf(pool, "a") + `]}`,
		"/apis/karpenter.sh/v1/nodepools?more": `{"kind": "List", "items": [` + fmt.Sprintf(pool, "b") + `]}`,
		"/apis/karpenter.sh/v1/nodeclaims": `{"kind": "List", "items": [{"metadata": {"name": "a-1"}, "spec": {"terminationGracePeriod": "1h"},
			"status": {"nodeName": "n0", "conditions": [{"type": "Drifted", "status": "True"}]}}]}`,
		"/apis/example.com/v2": `{"kind": "APIResourceList", "resources": [{"name": "others", "kind": "OtherNodeClass"},
			{"name": "others/status", "kind": "OtherNodeClass"}]}`,
		"/apis/example.com/v2/others": `{"kind": "List",
			"items": [{"apiVersion": "example.com/v2", "kind": "OtherNodeClass", "metadata": {"name": "x"}}]}`,
		"/apis/karpenter.k8s.aws/v1":      `{"kind": "APIResourceList", "resources": [{"name": "ec2nodeclasses", "kind": "EC2NodeClass"}]}`,
		"/apis/karpenter.k8s.aws/v1beta1": `{"kind": "APIResourceList", "resources": [{"name": "ec2nodeclasses", "kind": "EC2NodeClass"}]}`,
		"/apis/karpenter.k8s.aws/v1/ec2nodeclasses": `{"kind": "List", "items": [{"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass",
			"metadata": {"name": "y", "annotations": {"last-applied": "` + classSecret + `"}},
			"spec": {"userData": "` + classSecret + `", "tags": {"` + classSecret + `": "a"},
				"subnetSelectorTerms": [{"tags": {"a": "` + classSecret + `"}}]},
			"status": {"subnets": [{"id": "subnet-1", "zone": "a"}]}}]}`,
	}
}

// readKarpenterFrom reads a cluster with one node, which is of the given pool. Paths that end in forbidden are refused.
func readKarpenterFrom(t *testing.T, replies map[string]string, pool, forbidden string) *cluster.Snapshot {
	t.Helper()
	s, err := readKarpenter(t, serveReplies(replies, forbidden), pool)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func serveReplies(replies map[string]string, forbidden string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		reply, served := replies[strings.TrimSuffix(r.URL.Path+"?"+r.URL.Query().Get("continue"), "?")]
		switch {
		case r.URL.Path == leasesPath && r.URL.Query().Get("fieldSelector") != "metadata.name="+cluster.KarpenterLeaseName:
			w.WriteHeader(http.StatusForbidden) // The role names that one.
		case forbidden != "" && strings.HasSuffix(r.URL.Path, forbidden):
			w.WriteHeader(http.StatusForbidden)
		case !served:
			w.WriteHeader(http.StatusNotFound)
		default:
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, reply)
		}
	}
}

func readKarpenter(t *testing.T, handler http.HandlerFunc, pool string) (*cluster.Snapshot, error) {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	client, err := ForConfig("test", &rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	s := &cluster.Snapshot{Time: time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC), Nodes: []*corev1.Node{{}}}
	s.Nodes[0].Labels = map[string]string{cluster.NodePoolLabel: pool}
	return s, client.ReadKarpenter(t.Context(), s)
}

func TestAProxysMessageIsNeverTakenForAnEmptyList(t *testing.T) {
	for _, path := range []string{"", "/karpenter.sh/v1/nodepools?more", "/karpenter.sh/v1/nodeclaims", "/example.com/v2"} {
		for _, message := range []string{"", "{}", "null", `{"error": "upstream unavailable"}`, `{"kind": "Status"}`} {
			replies := karpenterReplies()
			replies["/apis"+path] = message
			if _, err := readKarpenter(t, serveReplies(replies, ""), "a"); err == nil || !strings.Contains(err.Error(), "not a list") {
				t.Errorf("%s answered %q: got the error %v", path, message, err)
			}
		}
	}
}

func TestAListOfNodePoolsBeginsAgainIfItsTokenExpires(t *testing.T) {
	expired := false
	s, err := readKarpenter(t, func(w http.ResponseWriter, r *http.Request) {
		if !r.URL.Query().Has("continue") || expired {
			serveReplies(karpenterReplies(), "")(w, r)
			return
		}
		expired = true
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusGone)
		fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}`)
	}, "a")
	if err != nil || !expired || len(s.NodePools) != 2 {
		t.Errorf("got %d NodePools and the error %v, want 2", len(s.NodePools), err)
	}
}

func TestKarpentersObjectsAreReadWithoutSecrets(t *testing.T) {
	s := readKarpenterFrom(t, karpenterReplies(), "a", "")
	if len(s.NodePools) != 2 || len(s.NodeClaims) != 1 || len(s.NodeClasses) != 2 || len(s.Unread) > 0 {
		t.Fatalf("got %+v", s)
	}
	claim, class := s.NodeClaims[0], s.NodeClasses[1]
	if !s.NodePools[1].Ready || !claim.Drifted || claim.TerminationGracePeriod != "1h" {
		t.Errorf("got %+v and %+v", s.NodePools[1], claim)
	}
	if len(class.Fields) != 3 || class.Subnets[0].Zone != "a" {
		t.Errorf("got %+v", class)
	}
	if stored, err := json.Marshal(s); err != nil || strings.Contains(string(stored), classSecret) {
		t.Errorf("got %s, %v", stored, err)
	}
}

func TestKarpentersObjectsThatCannotBeRead(t *testing.T) {
	for _, tc := range []struct {
		name            string
		replies         map[string]string
		pool, forbidden string
		want            []cluster.Resource
	}{
		{"no CRDs", nil, "a", "nodepools", nil},
		{"forbidden", karpenterReplies(), "a", "nodepools", []cluster.Resource{cluster.NodePools}},
		{"but no node is Karpenter's", karpenterReplies(), "", "nodepools", nil},
		{"a class that pools use", karpenterReplies(), "a", "others", []cluster.Resource{cluster.NodeClasses}},
		{"one that none does", karpenterReplies(), "a", "ec2nodeclasses", nil},
		{"the Lease", karpenterReplies(), "a", "leases", []cluster.Resource{cluster.KarpenterLease}},
	} {
		if got := readKarpenterFrom(t, tc.replies, tc.pool, tc.forbidden).Unread; !slices.Equal(got, tc.want) {
			t.Errorf("%s: unread %v, want %v", tc.name, got, tc.want)
		}
	}
}

func TestKarpentersLease(t *testing.T) {
	lease := func(holder, renewed string) string {
		return fmt.Sprintf(`{"spec": {"holderIdentity": %q, "renewTime": "2026-03-01T%s.000000Z"}}`, holder, renewed)
	}
	held, stale, released := lease("pod", "11:59:58"), lease("pod", "11:50:00"), lease("", "11:59:58")
	for items, want := range map[string]cluster.LeaseFault{
		"": cluster.LeaseMissing, held: "", stale: cluster.LeaseLapsed, released: cluster.LeaseLapsed, stale + "," + held: "",
	} {
		replies := karpenterReplies()
		replies[leasesPath] = `{"apiVersion": "coordination.k8s.io/v1", "kind": "LeaseList", "items": [` + items + `]}`
		if got := readKarpenterFrom(t, replies, "a", "").KarpenterLeaseFault; got != want {
			t.Errorf("%s: got %q, want %q", items, got, want)
		}
	}
}
