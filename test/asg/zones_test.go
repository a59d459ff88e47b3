package asg_test

import (
	"context"
	"testing"

	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
)

// withVolumesInBothZones returns a cluster of two nodes, and the ID of the one
// whose replacement AWS will launch in the other zone.
func withVolumesInBothZones(t *testing.T, file string) (*cluster, string) {
	c := newCluster(t, file, kubesim.Workload{Kind: "StatefulSet", Namespace: "shop", Name: "db", Replicas: 2, CPU: "100m", Volume: true})
	return c, c.Instances()[1].ID
}

func TestAVolumesZoneIsNoReasonToGrow(t *testing.T) {
	file := pool("size: {min: 2, max: 4}", "")
	c, id := withVolumesInBothZones(t, file)
	must(t, c.try(file, roll(id)))
	c.wantNoHarm()
	if count := c.group().Desired; count != 2 {
		t.Errorf("the roll left %d nodes, want 2", count)
	}
}

func TestARollGoesOnAfterItsSurgeLandedInAnotherZone(t *testing.T) {
	file := pool("size: {min: 2, max: 2}", "")
	c, id := withVolumesInBothZones(t, file)
	ctx, cancel := context.WithCancel(t.Context())
	c.cluster.SetHook(func(kubesim.Call) error {
		if len(c.cluster.Nodes()) == 3 {
			cancel()
		}
		return nil
	})
	_, err := c.engine.Apply(ctx, c.request(file, roll(id)), nil)
	wantError(t, err, "poolwright abort")
	if instances := c.Instances(); len(instances) != 3 || instances[2].Zone == instances[1].Zone {
		t.Fatalf("the roll was not stopped with its surge in the other zone: %v", c.instanceIDs())
	}
	must(t, c.try(file, roll(id)))
	c.wantNoHarm()
	c.wantEmptyPlan(file)
}
