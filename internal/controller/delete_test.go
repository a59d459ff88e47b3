package controller

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	"github.com/poolwright/poolwright/test/harness"
)

func TestDeletionDrainsWithoutDefaultsOrSecret(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newWorld(t)
		w.putSecret("#!/bin/sh\n")
		w.apply("web", usingSecret)
		w.must(w.sim.Add(shop))
		w.apply("spare", three)
		w.sim.ResetReport()
		w.must(w.api.Delete(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "join"}}))
		w.remove("PoolDefaults/base", "web")
		w.newLeader()
		w.rest()
		w.wantGone("web")
		w.wantGroups("prod-spare")
		w.wantRolledTo(awssim.AL2023Image, 3)
		if templates := w.aws.AWSCloud.Templates(); len(templates) != 1 || w.sim.Report().Evictions == 0 {
			t.Errorf("left %+v, after %d evictions", templates, w.sim.Report().Evictions)
		}
	})
}

func TestDeletionPassesTheSameGates(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := serving(t)
		w.annotate("web", v1.RequireApprovalAnnotation, "true")
		w.remove("PoolDefaults/base", "web")
		w.restWithoutWrites()
		w.want("web", "Blocked", reasonBlockers, "unschedulable Deployment/shop/api")

		w.put("PoolDefaults/other", baseSpec)
		w.apply("spare", "extends: other, size: {desired: 2}")
		w.annotate("web", v1.ApproveAnnotation, w.want("web", "Blocked", reasonAwaitingApproval).Digest)
		w.annotate("web", v1.PausedAnnotation, "true")
		w.restWithoutWrites()
		w.annotate("web", v1.PausedAnnotation, "")
		w.rest()
		w.wantGone("web")
		w.wantRolledTo(awssim.AL2023Image, 2)
	})
}

func TestASuccessorInheritsTheAnnotationsOfTheResourceThatItReplaces(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := serving(t)
		w.annotate("web", v1.PausedAnnotation, "true")
		w.annotate("web", v1.RequireApprovalAnnotation, "true")
		w.put("next", three+", replaces: {name: web}")
		w.remove("web")
		w.restWithoutWrites()
		w.want("next", "Blocked", reasonPaused, "removed from WorkerPool/web")

		w.annotate("web", v1.PausedAnnotation, "")
		w.restWithoutWrites()
		w.annotate("next", v1.ApproveAnnotation, w.want("next", "Blocked", reasonAwaitingApproval, "workerpool/next").Digest)
		w.rest()
		w.wantGone("web")
		w.wantGroups("prod-next")
		w.wantRolledTo(awssim.AL2023Image, 3)
	})
}

func TestABlockedDeletionIsAllowedByAnEdit(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newWorld(t)
		w.apply("web", three)
		unguarded := shop
		unguarded.Replicas, unguarded.MinAvailable = 1, 0
		w.must(w.sim.Add(unguarded))
		w.remove("PoolDefaults/base", "web")
		w.restWithoutWrites()
		w.apply("web", "extends: base, rollout: {allow: [unschedulable]}")
		w.wantGone("web")
		w.wantGroups()
	})
}

func TestKeepOnDeleteReleasesThePool(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := serving(t)
		w.put("web", three)
		w.stallRoll()
		w.annotate("web", v1.KeepOnDeleteAnnotation, "true")
		w.remove("web")
		w.rest()
		w.wantGone("web")
		for key := range w.aws.AWSCloud.Groups()[0].Tags {
			if strings.HasPrefix(key, v1.Group) {
				t.Errorf("the tag %s is left", key)
			}
		}
		if faults := harness.Violations(w.sim, nil); len(faults) > 0 || w.nodesOn(awssim.OldAL2023Image) != 3 {
			t.Errorf("%d old nodes run, with %v", w.nodesOn(awssim.OldAL2023Image), faults)
		}
	})
}

func TestDeletionSparesWhatIsNotTheResourcesOwn(t *testing.T) {
	t.Parallel()
	harness.RunBubble(t, "a pool that it only came to name", func(t *testing.T) {
		w := newWorld(t)
		harness.Apply(t, w.aws.Engine, w.asFile("web",
			three+", cluster: staging, asg: {bootstrap: {custom: {userData: {inline: x}}}}, kubernetesVersion: '1.34'"))
		w.apply("web", three)
		w.put("web", three+", cluster: staging")
		w.remove("web")
		w.rest()
		w.wantGone("web")
		w.wantGroups("staging-web")
	})
	harness.RunBubble(t, "a pool whose metadata was copied", func(t *testing.T) {
		w := serving(t)
		harness.Apply(t, w.aws.Engine, w.asFile("copy", three))
		w.put("copy", three)
		w.edit("copy", func(r *resource) {
			r.SetAnnotations(w.get("web").GetAnnotations())
			r.SetFinalizers([]string{v1.Finalizer})
		})
		w.remove("copy")
		w.restWithoutWrites()
		w.wantGone("copy")
	})
	harness.RunBubble(t, "a pool that another owner has adopted", func(t *testing.T) {
		w := serving(t)
		request := w.asFile("web", three+", owner: platform"+oldImage)
		request.Adopt = true
		harness.Apply(t, w.aws.Engine, request)
		w.annotate("web", v1.AdoptAnnotation, "true")
		w.remove("web")
		w.restWithoutWrites()
		w.wantGone("web")
	})
	harness.RunBubble(t, "a pool that another resource replaces", func(t *testing.T) {
		w := serving(t)
		w.put("next", three+", replaces: {name: web}, typo: 1")
		w.remove("web")
		w.restWithoutWrites()
		w.want("web", "Blocked", reasonClaimed, "WorkerPool/next")
		w.apply("next", three+", replaces: {name: web}")
		w.wantGone("web")
		w.wantGroups("prod-next")
		w.wantRolledTo(awssim.AL2023Image, 3)
	})
	harness.RunBubble(t, "a pool whose name another resource claims", func(t *testing.T) {
		w := serving(t)
		w.put("next", three+", cloudName: prod-web"+oldImage)
		w.annotate("next", v1.AdoptAnnotation, "true")
		w.remove("web")
		w.restWithoutWrites()
		w.want("web", "Blocked", reasonClaimed, v1.KeepOnDeleteAnnotation)
		w.annotate("web", v1.KeepOnDeleteAnnotation, "true")
		w.rest()
		w.wantGone("web")
		w.wantReady("next")
		w.wantRolledTo(awssim.OldAL2023Image, 3)
	})
}

func TestSoleTenantResourcesGoTogether(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w, google := newWorldOnGoogle(t)
		const template, group, place = "SoleTenantTemplate/hosts", "SoleTenantGroup/hosts", "project: acme, region: us-central1, "
		w.put("db", "cluster: prod, size: {desired: 1}, machineTypes: [n2-standard-32], "+
			"gke: {project: acme, location: us-central1-a, config: {nodeGroup: hosts}}")
		w.put(group, "project: acme, zone: us-central1-a, template: hosts, size: 1")
		w.apply(template, place+"nodeType: n2-node-80-640")
		w.wantReady(template, group, "db")

		// A new template means a new group and a new pool, so the pool's approval holds up all three.
		w.annotate("db", v1.RequireApprovalAnnotation, "true")
		w.apply(template, place+"nodeType: n2-node-80-640, nodeAffinityLabels: {licence: a}")
		w.annotate("db", v1.ApproveAnnotation, w.want(template, "Blocked", reasonAwaitingApproval, "workerpool/db").Digest)
		w.rest()
		w.wantReady(template, group, "db")

		w.annotate("db", v1.RequireApprovalAnnotation, "")
		w.remove(template, group)
		w.rest()
		w.want(group, "Blocked", reasonClaimed, "WorkerPool/db")
		google.GoogleCloud.ResetCalls()
		w.remove("db")
		w.rest()
		w.wantGone(template, group, "db")
		var deleted []string
		for _, call := range google.GoogleCloud.Calls() {
			if kind, ok := strings.CutSuffix(call.Action, ".delete"); ok {
				deleted = append(deleted, kind)
			}
		}
		if !slices.Equal(deleted, []string{"nodePools", "nodeGroups", "nodeTemplates"}) {
			t.Errorf("deleted %v", deleted)
		}
	})
}
