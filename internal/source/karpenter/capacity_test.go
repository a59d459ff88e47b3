package karpenter_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	f "github.com/poolwright/poolwright/internal/cluster/fixture"
	"github.com/poolwright/poolwright/internal/plan"
)

func TestMachinesAfterAnEdit(t *testing.T) {
	const capacityType = "karpenter.sh/capacity-type"
	onDemand := in(capacityType, "on-demand")
	list := func(nodes []plan.Node) string {
		var all []string
		for _, node := range nodes {
			all = append(all, fmt.Sprint(map[bool]string{true: "Spot "}[node.Spot], node.MachineType, " in ", node.Region))
		}
		return strings.Join(slices.Sorted(slices.Values(all)), ", ")
	}
	for _, c := range []struct {
		name string
		edit func(*world)
		want string
	}{
		{"no drift", func(w *world) { w.applies(pool{requires: in(arch, "amd64", "arm64")}) }, "m5.large in r, m5.large in r"},
		{"another type", func(w *world) { w.applies(pool{requires: in(machine, "c5.large") + onDemand}) }, "c5.large in r, c5.large in r"},
		{"one that holds both pods", func(w *world) { w.applies(pool{requires: in(machine, "m5.xlarge") + onDemand}) }, "m5.xlarge in r"},
		{
			"Spot where it is allowed",
			func(w *world) {
				w.applies(pool{requires: in(machine, "c5.large") + in(capacityType, "on-demand", "spot")})
			},
			"Spot c5.large in r, Spot c5.large in r",
		},
		{"on demand for a pod that asks", func(w *world) {
			w.Pods[0].Spec.NodeSelector = map[string]string{capacityType: "on-demand"}
			w.applies(pool{requires: in(machine, "c5.large")})
		}, "Spot c5.large in r, c5.large in r"},
		{"deleted", func(w *world) { w.delete = []string{"default"} }, ""},
	} {
		w := newWorld()
		w.label("topology.kubernetes.io/region=r")
		w.run("api", "n0 n1", f.Wants("cpu=1500m"))
		c.edit(w)
		machines := must(w.check(t)).Resources[0].Machines
		if got := list(machines.After); got != c.want || !machines.AfterKnown || len(machines.Before) != 2 {
			t.Errorf("%s: got %q of %+v, want %q", c.name, got, machines, c.want)
		}
	}
}
