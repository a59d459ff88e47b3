package integration

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/load"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	"github.com/poolwright/poolwright/test/harness"
)

// unrendered are the fields that say how Poolwright works, not what a pool is.
var unrendered = []string{
	"extends", "owner", "replaces", "kubeContext", "ignore", "gke",
	"rollout.maxSurge", "rollout.drainTimeout", "rollout.readyTimeout", "rollout.soak", "rollout.onFailure", "rollout.strategy", "rollout.allow",
	"rollout.wave", "rollout.window",
	"aws.oceanID", // The Ocean cluster's ID is rendered however it was found.
}

// renderSample is a value of a field, which must show in what is rendered.
type renderSample struct {
	value, shows string
	// only lists the backends that have the field. The others must refuse it.
	only string
	// unseenOn lists those that take it, and keep nothing of it in the cloud.
	unseenOn string
	given    edits
}

var (
	spotEdits  = edits{"capacityType": "spot"}
	sizedEdits = edits{"disk.sizeGiB": "50"}
	ownScript  = edits{"aws.image": "{id: " + awssim.AL2023Image + "}", "aws.bootstrap": "{custom: {userData: {inline: x}}}"}
)

var renderSamples = map[string]renderSample{
	"cluster":                         {value: "other", shows: "other", given: ownScript, unseenOn: "eks ocean"},
	"cloudName":                       {value: "named", shows: `name = "named"`},
	"kubernetesVersion":               {value: `"1.34.3"`, given: ignitionEdits, unseenOn: "eks ocean"},
	"size.min":                        {value: "3", shows: "= 3"},
	"size.max":                        {value: "17", shows: "= 17"},
	"size.desired":                    {value: "3", shows: "= 3"},
	"size.initial":                    {value: "3", shows: "= 3", unseenOn: "ocean"},
	"size.autoscaling":                {value: "false", unseenOn: "eks ocean"},
	"machineTypes":                    {value: "[m5.large, m6i.xlarge]", shows: `"m6i.xlarge"`},
	"capacityType":                    {value: "spot"},
	"spot.percentage":                 {value: "50", shows: "= 50", given: spotEdits, only: "asg ocean"},
	"spot.onDemandBase":               {value: "2", shows: "on_demand_base_capacity = 2", given: spotEdits, only: "asg"},
	"spot.maxPrice":                   {value: `"0.5"`, shows: `spot_max_price = "0.5"`, given: spotEdits, only: "asg"},
	"spot.allocationStrategy":         {value: "lowest-price", shows: `spot_allocation_strategy = "lowest-price"`, given: spotEdits, only: "asg"},
	"spot.onDemandAllocationStrategy": {value: "lowest-price", shows: `on_demand_allocation_strategy = "lowest-price"`, given: spotEdits, only: "asg"},
	"zones":                           {value: "[us-east-1b]", shows: `["` + awssim.PrivateSubnetB + `"]`},
	"disk.sizeGiB":                    {value: "77", shows: "volume_size = 77"},
	"disk.type":                       {value: "gp2", shows: `volume_type = "gp2"`, given: sizedEdits},
	"disk.iops":                       {value: "4000", shows: "iops = 4000", given: sizedEdits},
	"disk.throughput":                 {value: "200", shows: "throughput = 200", given: sizedEdits},
	"disk.encrypted":                  {value: "false", shows: "encrypted = false", given: sizedEdits},
	"disk.kmsKey":                     {value: "arn:aws:kms:us-east-1:123456789012:key/1", shows: "kms_key_id", given: sizedEdits},
	"labels":                          {value: "{team: blue}", shows: `"blue"`},
	"taints":                          {value: "[{key: a, value: mine, effect: NoSchedule}]", shows: `"mine`},
	"tags":                            {value: "{cost: high}", shows: `"high"`},
	"rollout.maxUnavailable":          {value: "50%", shows: "max_unavailable_percentage = 50", unseenOn: "asg ocean"},

	"aws.region":                     {value: "us-east-1", shows: `region = "us-east-1"`, unseenOn: "ocean"},
	"aws.accountID":                  {value: `"` + awssim.AccountID + `"`, shows: "allowed_account_ids", unseenOn: "ocean"},
	"aws.profile":                    {value: harness.DefaultKey, shows: `profile = "` + harness.DefaultKey + `"`, unseenOn: "ocean"},
	"aws.roleARN":                    {value: harness.OwnRole, shows: `assume_role { role_arn = "` + harness.OwnRole + `"`, unseenOn: "ocean"},
	"aws.subnets":                    {value: "[{id: " + awssim.PublicSubnetC + "}]", shows: awssim.PublicSubnetC},
	"aws.securityGroups":             {value: "[{id: " + awssim.IngressSecurityGroup + "}]", shows: awssim.IngressSecurityGroup},
	"aws.image":                      {value: "{id: " + awssim.OldAL2023Image + "}", shows: awssim.OldAL2023Image, given: ownScript},
	"aws.bootstrap":                  {value: "{nodeadm: {kubelet: {flags: [--v=7]}}}", shows: "--v=7"},
	"aws.volumes":                    {value: "[{deviceName: /dev/xvdf, sizeGiB: 9}]", shows: `"/dev/xvdf"`, given: sizedEdits},
	"aws.launchTemplate.name":        {value: "mine", shows: `name = "mine"`, only: "asg eks"},
	"aws.sshKeyName":                 {value: awssim.KeyPair, shows: "key_name", only: "asg eks"},
	"aws.publicIP":                   {value: "false", shows: "associate_public_ip_address = false"},
	"aws.detailedMonitoring":         {value: "true", shows: "monitoring { enabled = true", only: "asg eks"},
	"aws.efa":                        {value: "true", shows: `interface_type = "efa"`, given: edits{"machineTypes": "[c5n.18xlarge]"}, only: "asg eks"},
	"aws.placement.groupName":        {value: awssim.PlacementGroup, shows: awssim.PlacementGroup, only: "asg eks"},
	"aws.capacityReservation.id":     {value: "cr-0123456789abcdef0", shows: "cr-0123456789abcdef0", only: "asg eks"},
	"aws.metadataOptions.httpTokens": {value: "optional", shows: `http_tokens = "optional"`},
	"aws.metadataOptions.hopLimit":   {value: "5", shows: "hop_limit = 5", given: edits{"aws.metadataOptions.httpTokens": "required"}},
	"aws.instanceProfile":            {value: awssim.BatchProfile, shows: awssim.BatchProfile, only: "asg ocean"},
	"aws.capacityRebalance":          {value: "true", shows: "capacity_rebalance = true", given: spotEdits, only: "asg"},
	"aws.targetGroups":               {value: `["` + awssim.TargetGroupARN("web") + `"]`, shows: "target_group_arns", only: "asg"},
	"aws.defaultCooldown":            {value: "7s", shows: "default_cooldown = 7", only: "asg"},
	"aws.healthCheckGracePeriod":     {value: "7s", shows: "health_check_grace_period = 7", only: "asg"},
	"aws.nodeRole":                   {value: awssim.BatchRole, shows: awssim.BatchRole, only: "eks"},
	"aws.nodeRepair.enabled":         {value: "true", shows: "node_repair_config { enabled = true", only: "eks"},
	"aws.account":                    {value: "act-12345678", shows: `account = "act-12345678"`, only: "ocean"},
	"aws.headroom":                   {value: "[{cpu: 1500m, units: 2}]", shows: "cpu_per_unit = 1500", only: "ocean"},
	"aws.restrictScaleDown":          {value: "true", shows: "restrict_scale_down = true", only: "ocean"},
}

var ignitionEdits = edits{
	"kubernetesVersion": `"1.34.1"`, "aws.image": "{os: flatcar}",
	"aws.bootstrap": `{ignition: {variant: flatcar, kubeconfig: {inline: "{apiVersion: v1, kind: Config, current-context: a,
    contexts: [{name: a, context: {cluster: a, user: a}}], users: [{name: a, user: {token: a}}],
    clusters: [{name: a, cluster: {server: 'https://a.example', certificate-authority-data: YQ==}}]}"}}}`,
}

func TestRender_EveryFieldHasASample(t *testing.T) {
	// These are sampled whole, or by a test of their own.
	whole := []string{"aws.image", "aws.bootstrap", "aws.launchTemplate.version"}
	var walk func(prefix string, block reflect.Type)
	walk = func(prefix string, block reflect.Type) {
		for field := range block.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			inner := field.Type
			if inner.Kind() == reflect.Pointer {
				inner = inner.Elem()
			}
			_, sampled := renderSamples[prefix+name]
			switch {
			case sampled || slices.Contains(unrendered, prefix+name) || slices.Contains(whole, prefix+name):
			case plainPools[name] != nil || name == "":
				walk("aws.", inner)
			case inner.Kind() == reflect.Struct:
				walk(prefix+name+".", inner)
			default:
				t.Errorf("%s has no sample, so nothing says that it is rendered", prefix+name)
			}
		}
	}
	walk("", reflect.TypeFor[v1.PoolSpec]())
}

func TestRender_EveryFieldIsRendered(t *testing.T) {
	for backend := range plainPools {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			cloud := newRender(t).World
			for path, s := range renderSamples {
				if !strings.Contains(s.unseenOn, backend) {
					t.Run(path, func(t *testing.T) { renderWorld{t, cloud}.checkSample(backend, path, s) })
				}
			}
		})
	}
}

func (w renderWorld) checkSample(backend, path string, s renderSample) {
	before, after := w.pool(backend, s.given), w.pool(backend, s.given, edits{path: s.value})
	if s.only != "" && !strings.Contains(s.only, backend) {
		if _, err := load.Files([]string{"-"}, load.Options{Stdin: strings.NewReader(after)}); err == nil {
			w.t.Error("the backend now takes this field; add it to the sample")
		}
		return
	}
	was, _ := w.render(harness.Load(w.t, before))
	files, warnings := w.render(harness.Load(w.t, after))
	if before != after && maps.Equal(was, files) {
		w.t.Error("the field makes no difference")
	}
	w.wantIn(strings.Join(slices.Collect(maps.Values(files)), "\n"), s.shows)
	if strings.Contains(warnings, "rendered without") {
		w.t.Error(warnings)
	}
	if backend == "ocean" {
		w.checkOceanNames(files["prod_web.tf"])
	}
}
