package source

import (
	"fmt"
	"strings"
	"testing"

	"github.com/poolwright/poolwright/internal/plan"
)

// GKE names a node after its cluster and its pool, and a page shows each node.
func TestMaskHidesSecretsInNodes(t *testing.T) {
	const secret = "hunter2-pool"
	node := plan.Node{Name: "gke-prod-" + secret + "-1a2b", MachineType: secret, Zone: secret, Region: secret}
	r := plan.Resource{Machines: &plan.Machines{Before: []plan.Node{node}, After: []plan.Node{node, {}}}}
	Change{Secrets: []string{secret}}.Mask(&r)
	shown := fmt.Sprint(*r.Machines)
	if strings.Contains(shown, secret) || !strings.Contains(shown, "-1a2b") || r.Machines.After[1].Name != "" {
		t.Errorf("the nodes are %s", shown)
	}
}
