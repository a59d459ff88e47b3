package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plan"
	"github.com/poolwright/poolwright/internal/sandbox"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	kubesim "github.com/poolwright/poolwright/internal/sandbox/kube"
	"github.com/poolwright/poolwright/test/harness"
)

const stagingID = "210987654321"

var awsBackends = []string{"asg", "eks", "ocean"}

// twoAccounts is a World, and a second account with a cluster of the same name.
type twoAccounts struct {
	*harness.World
	t       *testing.T
	staging *harness.Account
}

func newTwoAccounts(t *testing.T) twoAccounts {
	w := harness.NewWorld(t, harness.Options{})
	w.AttachCluster()
	return twoAccounts{w, t, w.AddAccount(stagingID, "staging")}
}

// signedIn returns a pool of the first account, with some fields in its backend's block.
func signedIn(name, backend, fields string, layers ...string) string {
	return layeredPool(name, backendBlocks[backend], append([]string{backend + ": {" + fields + "}"}, layers...)...)
}

// inStaging is signedIn for the second account. Its defaults have names of their own, so that both files load together.
func inStaging(name, backend, fields string, layers ...string) string {
	file := signedIn("staged", backend, fields, append([]string{"kubeContext: staging"}, layers...)...)
	file = strings.ReplaceAll(file, awssim.AccountID+":role/prod-", stagingID+":role/prod-")
	return strings.ReplaceAll(strings.Replace(file, "{name: staged}", "{name: "+name+"}", 1), "staged", "staged-"+name)
}

func machinesOf(cloud *awssim.Cloud) func() []string {
	return func() (ids []string) {
		for _, machine := range cloud.Machines() {
			ids = append(ids, machine.ProviderID)
		}
		return ids
	}
}

func wantPlanned(t *testing.T, p *plan.Plan, want ...string) {
	t.Helper()
	var got []string
	for _, r := range p.Resources {
		got = append(got, fmt.Sprintf("%s %s@%s", r.Action, r.Name, r.Identity().Credentials.Label()))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("the plan is %q, want %q", got, want)
	}
}

// stopRoll leaves a rollout unfinished at its first drain.
func stopRoll(t *testing.T, e *engine.Engine, cluster *kubesim.Cluster, request engine.Request) {
	t.Helper()
	cluster.SetHook(func(call kubesim.Call) error {
		if call.Subresource == "eviction" {
			return errors.New("no evictions today")
		}
		return nil
	})
	_, err := e.Apply(t.Context(), request, nil)
	wantError(t, err, "no evictions today")
	cluster.SetHook(nil)
}

func TestAccounts_PoolsOfOneNameAreApart(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"asg", "eks"} {
		harness.RunBubble(t, name, func(t *testing.T) {
			w := newTwoAccounts(t)
			own, role := signedIn("web", name, ""), "roleARN: "+w.staging.Role
			w.Apply(own)
			wantSameMachines(t, machinesOf(w.AWSCloud), func() {
				wantPlanned(t, w.Apply(own, inStaging("web", name, role)), "create web@"+stagingID, "none web@default")
				before := machinesOf(w.staging.Cloud)()
				changed := inStaging("web", name, "profile: staging", "disk: {sizeGiB: 200}")
				wantPlanned(t, w.Apply(own, changed), "none web@default", "roll web@staging")
				if after := machinesOf(w.staging.Cloud)(); len(after) != 2 || countKept(before, after) > 0 {
					t.Errorf("staging's machines went from %v to %v", before, after)
				}

				request := w.Request(own, changed)
				request.Destroy, request.Only = true, []string{"web@staging"}
				wantPlanned(t, harness.Apply(t, w.Engine, request), "delete web@staging")
			})
			if left := w.staging.Cloud.Groups(); len(left) > 0 {
				t.Errorf("staging still has %+v", left)
			}
		})
	}
}

func TestAccounts_OtherCredentialsForTheSameAccountChangeNothing(t *testing.T) {
	t.Parallel()
	for _, name := range awsBackends {
		harness.RunBubble(t, name, func(t *testing.T) {
			w := newTwoAccounts(t)
			role, profile := "roleARN: "+harness.OwnRole, "profile: "+harness.DefaultKey
			w.Apply(signedIn("web", name, "", "owner: shop"))
			w.Deploy(api(4, 3))
			w.AWSCloud.ResetCalls()
			w.SpotCloud.ResetCalls()
			for _, fields := range []string{role, profile, role + ", " + profile} {
				request := w.Request(signedIn("web", name, fields, "owner: shop"))
				request.Prune = true
				if p := harness.Apply(t, w.Engine, request); p.Pending() {
					t.Errorf("with %s:\n%s", fields, harness.Describe(p))
				}
			}
			wantNoWrites(t, &w.AWSCloud.Traffic)
			wantNoWrites(t, &w.SpotCloud.Traffic)

			// What was reviewed with one, and begun with another, is finished with a third.
			before := nodeNames(w.World)
			changed := func(fields string) engine.Request {
				return w.Request(signedIn("web", name, fields, "owner: shop, disk: {sizeGiB: 200}"))
			}
			begun, finished := changed(role), changed("")
			begun.Expect = harness.Plan(t, w.Engine, changed(profile)).Digest
			finished.Expect = begun.Expect
			stopRoll(t, w.Engine, w.Cluster, begun)
			surged := slices.DeleteFunc(nodeNames(w.World), func(node string) bool { return slices.Contains(before, node) })
			harness.Apply(t, w.Engine, finished)
			w.WantNoHarm()
			if after := nodeNames(w.World); countKept(before, after) > 0 || len(surged) == 0 || countKept(surged, after) != len(surged) {
				t.Errorf("the nodes went from %v, with the surge %v, to %v", before, surged, after)
			}
		})
	}
}

func TestAccounts_TwoWaysToOnePoolAreRefused(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ second, want string }{
		"the same name":       {inStaging("web", "asg", "profile: staging"), "the same resource"},
		"the same cloud name": {inStaging("api", "asg", "profile: staging", "cloudName: prod-web"), "its own cloudName"},
		"the same template":   {inStaging("api", "asg", "profile: staging, launchTemplate: {name: prod-web}"), "its own launchTemplate.name"},
		"one replaces it":     {inStaging("api", "asg", "profile: staging", "replaces: {name: web}"), "the same resource"},
	} {
		harness.RunBubble(t, name, func(t *testing.T) {
			w := newTwoAccounts(t)
			first := strings.ReplaceAll(inStaging("web", "asg", "roleARN: "+w.staging.Role), "staged", "first")
			wantError(t, w.Try(first, test.second), "lead to one account", test.want)
			w.Apply(first)
			w.staging.Cloud.ResetCalls()
			wantError(t, w.Try(first, test.second), "lead to one account", test.want)
			wantNoWrites(t, &w.staging.Cloud.Traffic)
		})
	}
}

func TestAccounts_PruneSeesEachPoolOnceAndOnlyInItsAccount(t *testing.T) {
	t.Parallel()
	for _, name := range awsBackends {
		harness.RunBubble(t, name, func(t *testing.T) {
			w := newTwoAccounts(t)
			const owner = "owner: shop"
			kept := []string{
				signedIn("web", name, "", owner), signedIn("api", name, "roleARN: "+harness.OwnRole, owner, "rollout: {wave: 3}"),
				inStaging("old", "asg", "profile: staging", owner),
			}
			w.Apply(append(kept, signedIn("old", name, "", owner))...)
			request := w.Request(kept...)
			request.Prune = true
			wantSameMachines(t, machinesOf(w.staging.Cloud), func() {
				p := harness.Apply(t, w.Engine, request)
				wantPlanned(t, p, "delete old@default", "none api@"+awssim.AccountID, "none old@staging", "none web@default")
				if last := p.InOrder()[3]; last.Wave != 3 {
					t.Errorf("%s is deleted in wave %d, before the last of its cluster's", last.Name, last.Wave)
				}
			})

			// The pool api is not selected, and the credentials of web list it too.
			request.Clusters = []string{"prod@default"}
			wantPlanned(t, harness.Plan(t, w.Engine, request), "none web@default")
		})
	}
}

func TestAccounts_ADigestIsForOneAccountsPool(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newTwoAccounts(t)
		own, staged := signedIn("web", "asg", "roleARN: "+harness.OwnRole), inStaging("web", "asg", "roleARN: "+w.staging.Role)
		w.Apply(own, staged)
		reviewed, applied := w.Request(staged), w.Request(own)
		reviewed.Destroy, applied.Destroy = true, true
		applied.Expect = harness.Plan(t, w.Engine, reviewed).Digest
		_, err := w.Engine.Apply(t.Context(), applied, nil)
		wantError(t, err, "not the expected")
	})
}

func TestAccounts_NoPoolIsMadeOutsideItsClustersAccount(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newTwoAccounts(t)
		w.Apply(signedIn("web", "asg", ""), inStaging("web", "asg", "profile: staging"))
		must(t, errors.Join(w.Cluster.Settle(t.Context()), w.staging.Cluster.Settle(t.Context())))
		w.AWSCloud.ResetCalls()
		w.staging.Cloud.ResetCalls()
		wantError(t, w.Try(inStaging("web2", "asg", "")), "the cluster staging is not in that account")
		wantError(t, w.Try(signedIn("api", "asg", "profile: staging")), "the cluster sim is not in that account")
		wantError(t, w.Try(signedIn("web", "asg", "profile: staging, accountID: '"+awssim.AccountID+"'")), "the profile staging is for "+stagingID)
		contextless := strings.Replace(inStaging("web", "asg", "profile: staging"), ", kubeContext: staging", "", 1)
		wantError(t, w.Try(signedIn("web", "asg", ""), contextless), "give each its spec.kubeContext")
		wantNoWrites(t, &w.AWSCloud.Traffic)
		wantNoWrites(t, &w.staging.Cloud.Traffic)
	})
}

func TestAccounts_AnotherAccountsNodesDoNotNeedOurRole(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newTwoAccounts(t)
		w.AWSCloud.SetAuthenticationMode(awssim.AuthByConfigMap)
		staged := inStaging("api", "asg", "profile: staging")
		w.Apply(signedIn("web", "eks", ""), staged)
		if p := w.Plan(signedIn("web", "eks", "nodeRole: "+awssim.BatchRole), staged); !p.Pending() || p.Blockers() > 0 {
			t.Errorf("got:\n%s", harness.Describe(p))
		}
	})
}

func TestAccounts_ARollOutlastsSeveralSessions(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ skew, awayFrom, awayUntil time.Duration }{
		"on time":                      {},
		"with a clock that is behind":  {skew: 4 * time.Minute},
		"with STS away past an expiry": {awayFrom: 20 * time.Minute, awayUntil: 55 * time.Minute},
	} {
		harness.RunBubble(t, name, func(t *testing.T) {
			w := harness.NewWorld(t, harness.Options{
				AWS:     awssim.Options{Now: func() time.Time { return time.Now().Add(test.skew) }},
				Cluster: kubesim.Options{PodStartDelay: 8 * time.Minute},
			})
			w.AttachCluster()
			pool := func(layers ...string) string {
				return signedIn("web", "asg", "roleARN: "+harness.OwnRole, append(layers, three, "rollout: {soak: 150m, maxSurge: 1}")...)
			}
			firstSession := time.Now()
			w.Apply(pool())
			w.Deploy(api(4, 3))
			time.Sleep(time.Until(firstSession.Add(10 * time.Minute)))
			before, began := nodeNames(w), time.Now()
			var sessions atomic.Int32
			w.AWSCloud.SetHook(func(call sandbox.Call) error {
				if call.Action != "AssumeRole" {
					return nil
				}
				if now := time.Since(began); now > test.awayFrom && now < test.awayUntil {
					return errors.New("away")
				}
				sessions.Add(1)
				return nil
			})
			must(t, w.Try(pool("disk: {sizeGiB: 200}")))
			w.WantNoHarm()
			renewals := sessions.Load()
			if took := time.Since(began); took < 3*time.Hour || renewals < 3 || renewals > 8 || countKept(before, nodeNames(w)) > 0 {
				t.Errorf("%d renewals in %s, and the nodes went from %v to %v", renewals, took, before, nodeNames(w))
			}
		})
	}
}

func TestAccounts_ARoleThatIsWithdrawnStopsARollWhereItCanGoOn(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newTwoAccounts(t)
		role := "roleARN: " + harness.OwnRole
		w.Apply(signedIn("web", "asg", role))
		w.Deploy(api(4, 3))
		w.Organization.AddRole(w.AWSCloud, "poolwright")
		err := w.Try(signedIn("web", "asg", role, "disk: {sizeGiB: 200}, rollout: {soak: 2h}"))
		wantError(t, err, "the role "+harness.OwnRole+" cannot be assumed", "trusts")
		if p := w.Apply(signedIn("web", "asg", "", "disk: {sizeGiB: 200}")); !p.Resumes() || p.GoesBack() {
			t.Errorf("got:\n%s", harness.Describe(p))
		}
		w.WantNoHarm()
	})
}

func TestAccounts_ACloudsRollIsWatchedWithoutTheRoleThatBeganIt(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newTwoAccounts(t)
		const newDisk = "disk: {sizeGiB: 200}"
		native := "roleARN: " + harness.OwnRole + ", metadataOptions: {hopLimit: 2}"
		w.Apply(signedIn("web", "eks", native, "rollout: {strategy: native}"), signedIn("api", "asg", ""))
		w.Deploy(api(4, 3))
		release := w.AWSCloud.HoldUpdates()
		if err := w.Try(signedIn("web", "eks", native, "rollout: {strategy: native}", newDisk)); err == nil {
			t.Fatal("the cloud's roll has ended")
		}
		w.Organization.AddRole(w.AWSCloud, "poolwright")
		time.Sleep(time.Hour)
		wantError(t, w.Try(signedIn("api", "asg", "", newDisk)), "prod/web", "roll")
		release()
		w.Apply(signedIn("api", "asg", "", newDisk))
	})
}

func TestAccounts_AReviewedPlanIsFinishedWithEachPoolsOwnImage(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newTwoAccounts(t)
		files := func(fields string) []string {
			return []string{signedIn("web", "asg", fields), inStaging("web", "asg", fields+", profile: staging", "rollout: {wave: 1}")}
		}
		publish := func(cloud *awssim.Cloud) string {
			id := cloud.PublishImage(awssim.Image{Name: "amazon-eks-node-al2023-x86_64-standard-1.34-v20990101", Owner: awssim.EKSOwner})
			cloud.SetParameter(awssim.AL2023Parameter(awssim.ClusterVersion, "x86_64", "standard"), id)
			return id
		}
		w.Apply(files("image: {pinned: " + awssim.AL2023Image + "}")...)
		w.Deploy(api(4, 3))
		must(t, w.staging.Cluster.Settle(t.Context()))
		reviewed := map[*awssim.Cloud]string{w.AWSCloud: publish(w.AWSCloud), w.staging.Cloud: publish(w.staging.Cloud)}
		parameter := awssim.AL2023Parameter(awssim.ClusterVersion, "x86_64", "standard")
		request := w.Request(files("bootstrap: {nodeadm: {}}, image: {os: null, ssmParameter: " + parameter + "}")...)
		request.Expect = harness.Plan(t, w.Engine, request).Digest
		stopRoll(t, w.Engine, w.Cluster, request)

		publish(w.AWSCloud)
		publish(w.staging.Cloud)
		_, err := w.Engine.Apply(t.Context(), request, nil)
		must(t, err)
		for cloud, image := range reviewed {
			machines := cloud.Machines()
			if len(machines) != 2 || slices.ContainsFunc(machines, func(m sandbox.Machine) bool { return m.Image != image }) {
				t.Errorf("%s has %+v, want two on %s", cloud.AccountID(), machines, image)
			}
		}
	})
}

func TestAccounts_AbortKeepsToItsAccount(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newTwoAccounts(t)
		files := func(layers ...string) []string {
			return []string{signedIn("web", "asg", "", layers...), inStaging("web", "asg", "roleARN: "+w.staging.Role, layers...)}
		}
		w.Apply(files()...)
		w.Deploy(api(4, 3))
		must(t, errors.Join(w.staging.Cluster.Settle(t.Context()), w.staging.Cluster.Add(api(4, 3)), w.staging.Cluster.Settle(t.Context())))
		changed := files("disk: {sizeGiB: 200}")
		stopRoll(t, w.Engine, w.Cluster, w.Request(changed[0]))
		stopRoll(t, w.Engine, w.staging.Cluster, w.Request(changed[1]))

		request := w.Request(changed...)
		request.Clusters = []string{"prod@" + stagingID}
		aborted, err := w.Engine.Abort(t.Context(), request)
		must(t, err)
		if len(aborted) != 1 || w.Plan(changed[1]).Resumes() || !w.Plan(changed[0]).Resumes() {
			t.Errorf("aborted %+v, and the plan is:\n%s", aborted, harness.Describe(w.Plan(changed...)))
		}
		w.Apply(changed...)
		w.WantNoHarm()
	})
}

func TestAccounts_ImportWritesTheCredentials(t *testing.T) {
	t.Parallel()
	for _, name := range awsBackends {
		harness.RunBubble(t, name, func(t *testing.T) {
			w := newTwoAccounts(t)
			request := w.Request(signedIn("web", name, "profile: "+harness.DefaultKey+", roleARN: "+harness.OwnRole))
			harness.Apply(t, w.Engine, request)
			_, err := w.Engine.Release(t.Context(), request)
			must(t, err)
			_, file := harness.Import(t, w.Engine, request.Objects[0].Identity().Place, backend.Search{Cluster: "prod"})
			if got, want := harness.Load(t, file)[0].Identity().Credentials, (v1.Credentials{Profile: "test", RoleARN: harness.OwnRole}); got != want {
				t.Errorf("the file names %s:\n%s", got, file)
			}
			harness.Adopt(t, w.Engine, file)
		})
	}
}

// With its role taken out, staging's file means the pool of that name in the first account.
func TestAccounts_AFileThatLosesItsRoleChangesNoOtherAccountsPool(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newTwoAccounts(t)
		const owner, empty = "owner: shop", "size: {min: 0, desired: 0}"
		w.Apply(signedIn("web", "asg", "", owner), signedIn("batch", "asg", "", owner, empty),
			inStaging("web", "asg", "roleARN: "+w.staging.Role, owner))
		must(t, errors.Join(w.Cluster.Settle(t.Context()), w.staging.Cluster.Settle(t.Context())))
		w.AWSCloud.ResetCalls()
		lost := inStaging("web", "asg", "", owner)
		prune, destroy := w.Request(lost), w.Request(lost)
		prune.Prune, destroy.Destroy, destroy.NoDrain = true, true, true
		for _, request := range []engine.Request{w.Request(inStaging("web", "asg", "", owner, "size: {max: 9}")), prune, destroy} {
			_, err := w.Engine.Apply(t.Context(), request, nil)
			wantError(t, err, "the cluster staging is not in that account")
		}
		wantNoWrites(t, &w.AWSCloud.Traffic)

		// A pool that is meant to be in another account than its cluster says so, also for those that are pruned beside it.
		prune = w.Request(inStaging("web", "asg", "accountID: '"+awssim.AccountID+"'", owner, "size: {max: 9}"))
		prune.Prune = true
		wantPlanned(t, harness.Apply(t, w.Engine, prune), "delete batch@default", "update web@default")
	})
}

func TestAccounts_TheLastRoleThatIsLostMakesNoSecondPool(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newTwoAccounts(t)
		connect := w.Engine.Connect
		w.Engine.Connect = func(string) (*kube.Client, error) { return connect("staging") }
		w.Apply(signedIn("web", "asg", "roleARN: "+w.staging.Role))
		must(t, w.staging.Cluster.Settle(t.Context()))
		wantError(t, w.Try(signedIn("web", "asg", "")), "the cluster staging is not in that account")
		wantNoWrites(t, &w.AWSCloud.Traffic)
		// Nothing says that the current context is this one's cluster.
		wantPlanned(t, w.Plan(signedIn("api", "asg", "")), "create api@default")
	})
}

func TestAccounts_NodesThatTheAccountLacksAreNoProofAgainstIt(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newTwoAccounts(t)
		role := "roleARN: " + w.staging.Role
		w.Apply(inStaging("web", "asg", role))
		must(t, w.staging.Cluster.Settle(t.Context()))
		var strangers []*corev1.Node
		for i := range launch.MaxFilterValues {
			node := w.staging.Cluster.Nodes()[0].DeepCopy()
			node.Spec.ProviderID = fmt.Sprintf("aws:///%sa/i-%017x", awssim.Region, 0xdead0000+i)
			strangers = append(strangers, node)
		}
		request := w.Request(inStaging("api", "asg", role))

		// The machines of a snapshot may all have gone since.
		_, err := w.Engine.PlanFromSnapshot(t.Context(), request, &cluster.Snapshot{Nodes: strangers[:1]})
		must(t, err)

		// A cluster may have more nodes in another account than one call can ask about.
		pool := request.Objects[0].(*v1.WorkerPool)
		opened, err := w.Engine.Open(t.Context(), pool.Identity().Place)
		must(t, err)
		nodes := append(slices.Clone(strangers), w.staging.Cluster.Nodes()[0].DeepCopy())
		if why, err := opened.(backend.AccountReader).ClusterElsewhere(t.Context(), pool, "", nodes); why != "" || err != nil {
			t.Errorf("got %q and %v", why, err)
		}
	})
}
