package integration

import (
	"slices"
	"strings"
	"testing"

	gcpsim "github.com/poolwright/poolwright/internal/sandbox/google"
	"github.com/poolwright/poolwright/test/harness"
)

func TestGKE_ANewMachineSeriesGetsOnlyTheSettingsThatItCanHave(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ from, edit, to, diskType string }{
		"to Hyperdisk":         {"machineTypes: [e2-standard-4]", "", "c4a-standard-4", "hyperdisk-balanced"},
		"from Hyperdisk":       {"machineTypes: [c4a-standard-4]", "config: {storagePools: [fast]}", "e2-standard-4", "pd-balanced"},
		"no standard disk":     {"machineTypes: [n2-standard-4], disk: {type: pd-standard}", "", "c3-standard-4", "pd-balanced"},
		"a disk that it takes": {"machineTypes: [n2-standard-4], disk: {type: pd-ssd}", "", "c3-standard-4", "pd-ssd"},
		"no GPUs": {
			"machineTypes: [a2-highgpu-1g]", "config: {gpuDirectConfig: {gpuDirectStrategy: RDMA}}", "n2-standard-4", "pd-balanced",
		},
	} {
		for strategy, layer := range map[string]string{"ours": "rollout: {}", "GKE's": gkeNative} {
			harness.RunBubble(t, name+"/"+strategy, func(t *testing.T) {
				w := runningGKE(t, gkePool(c.from))
				if strategy == "ours" {
					w.edit(c.edit)
				}
				w.apply(gkePool("machineTypes: ["+c.to+"]", layer))
				w.wantStored("config.machineType", c.to)
				w.wantStored("config.diskType", c.diskType)
			})
		}
	}
}

func TestGKE_PersistentDiskIsRefusedForAMachineThatHasNone(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newGKE(t)
		_, err := w.Engine.Plan(t.Context(), w.request(gkePool("machineTypes: [c4a-standard-4], disk: {type: pd-ssd}")))
		wantError(t, err, "takes only Hyperdisk")
		w.apply(gkePool("machineTypes: [c4a-standard-4], disk: {type: hyperdisk-balanced}"))
	})
}

func TestGKE_AliasesForSeveralScopes(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		const prefix = "https://www.googleapis.com/auth/"
		wantScopes := func(w *gkeWorld, want string) {
			if got := strings.ReplaceAll(strings.Join(w.pool().Config.OauthScopes, " "), prefix, ""); got != want {
				t.Errorf("the scopes are %s, want %s", got, want)
			}
		}
		file := gkePool(gkeConfig("oauthScopes: [gke-default, bigquery]"))
		w := runningGKE(t, file)
		wantScopes(w, "bigquery devstorage.read_only logging.write monitoring service.management.readonly servicecontrol trace.append")

		// A pool that was created with the alias as a URL keeps its nodes.
		w.edit("config: {oauthScopes: [" + prefix + "bigquery, " + prefix + "gke-default]}")
		w.wantNothingToDo(file)

		w.apply(gkePool(gkeConfig("oauthScopes: [default]")))
		wantScopes(w, "devstorage.read_only logging.write monitoring.write pubsub service.management.readonly servicecontrol trace.append")
	})
}

func TestGKE_AFullReservationBlocksARollThatSurges(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		const reserved = "size: {desired: 2}, gke: {config: {reservationAffinity: " +
			"{consumeReservationType: SPECIFIC_RESERVATION, key: compute.googleapis.com/reservation-name, values: [block]}}}"
		w := runningGKE(t, gkePool(reserved))
		w.SetReservation(gcpsim.Zone, "block", 2)
		w.wantBlocked(gkePool(reserved, gkeUbuntu), "no-capacity")
		if codes := gkeBlockers(w.plan(gkePool(reserved, gkeUbuntu, "rollout: {maxSurge: 0}"))); len(codes) > 0 {
			t.Errorf("with no surge, the blockers are %v", codes)
		}
		w.SetReservation(gcpsim.Zone, "block", 3)
		w.apply(gkePool(reserved, gkeUbuntu))
	})
}

func TestGKE_StatusHasEffectiveTaints(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		file := gkePool(withGPU, "taints: [{key: db, effect: NoSchedule}]")
		w := runningGKE(t, file)
		status, err := w.Engine.Status(t.Context(), w.request(file), false)
		must(t, err)
		got := status.Pools[0]
		if len(got.Taints) != 1 || len(got.EffectiveTaints) != 2 ||
			!slices.Contains(got.EffectiveTaints, "nvidia.com/gpu=present:NoSchedule") {
			t.Errorf("got %+v", got)
		}
	})
}

func TestSoleTenant_StatusHasSelfLinkAndCreationTime(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newTenancy(t)
		w.Apply(hostTemplate(n2Hosts))
		status, err := w.Engine.Status(t.Context(), w.Request(hostTemplate(n2Hosts), hostGroup(oneHost)), false)
		must(t, err)
		got, stored := status.Dependencies, w.Cloud.Templates()[0]
		if len(got) != 2 || !strings.HasSuffix(got[0].SelfLink, "/nodeTemplates/hosts") || got[1].Exists ||
			got[0].CreationTimestamp == "" || got[0].CreationTimestamp != stored.CreationTimestamp {
			t.Errorf("got %+v", got)
		}
	})
}
