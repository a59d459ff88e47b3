package cli

import (
	"strings"
	"testing"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/bootstrap"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	"github.com/poolwright/poolwright/test/harness"
)

func TestARoleCanTrustOneNamespacesController(t *testing.T) {
	all := newClouds()
	server, err := all.serve(0)
	harness.Must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	for _, pair := range server.Env() {
		key, value, _ := strings.Cut(pair, "=")
		t.Setenv(key, value)
	}
	role := all.organization.AddRole(all.secondAWS, "pools", "arn:aws:iam::"+awssim.AccountID+":root")
	all.organization.RequireExternalID(role, "poolwright:pools")
	list := func(namespace string) error {
		place := v1.Place{Backend: v1.BackendASG, Location: awssim.Region, Credentials: v1.Credentials{RoleARN: role}}
		opened, err := controllerOpener(namespace)(t.Context(), place, bootstrap.Sources{})
		harness.Must(t, err)
		pool := v1.NewWorkerPool("web", v1.PoolSpec{Cluster: awssim.Cluster})
		pool.Spec.SetBlock(v1.NewBlock(v1.Locator{Place: place}))
		_, err = opened.List(t.Context(), []v1.Object{pool.Stub()})
		return backend.TrimSDKPrefix(err)
	}
	harness.Must(t, list("pools"))
	if err := list("another"); err == nil || !strings.Contains(err.Error(), "with the external ID poolwright:another") {
		t.Errorf("another namespace got %v", err)
	}
}
