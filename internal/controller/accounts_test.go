package controller

import (
	"testing"
	"time"

	v1 "github.com/poolwright/poolwright/api/v1"
	awssim "github.com/poolwright/poolwright/internal/sandbox/aws"
	"github.com/poolwright/poolwright/test/harness"
)

func withAWS(fields string) string {
	return three + ", asg: {image: {id: " + awssim.OldAL2023Image + "}, bootstrap: {nodeadm: {}}, " + fields + "}"
}

func TestAProfileIsRefused(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := newWorld(t)
		w.put("PoolDefaults/signed", "extends: base, asg: {profile: "+harness.DefaultKey+"}")
		w.put("web", withAWS("profile: "+harness.DefaultKey))
		w.put("api", "extends: signed, size: {desired: 1}")
		w.rest()
		w.want("web", "Blocked", reasonInvalid, "spec.asg.profile", "use roleARN")
		w.want("api", "Blocked", reasonInvalid, "spec.asg.profile", "use roleARN")
		if calls := w.aws.AWSCloud.Calls(); len(calls) > 0 {
			t.Errorf("called %v", calls)
		}
	})
}

func TestARoleOfTheSameAccountChangesNothing(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := idle(t)
		role := w.aws.Organization.AddRole(w.aws.AWSCloud, "pools")
		w.put("web", withAWS("roleARN: "+role))
		w.restWithoutWrites()
		w.want("web", "", reasonPlanFailed, "the role "+role+" cannot be assumed")

		w.aws.Organization.AddRole(w.aws.AWSCloud, "pools", "arn:aws:iam::"+awssim.AccountID+":root")
		time.Sleep(firstRetry) // The SDK remembers a refusal for some seconds.
		for _, fields := range []string{"roleARN: " + role, "", "roleARN: " + harness.OwnRole} {
			w.put("web", withAWS(fields))
			w.restWithoutWrites()
			w.wantReady("web")
		}
		w.remove("web")
		w.rest()
		w.wantGone("web")
		w.wantGroups()
	})
}

func TestARoleOfAnotherAccountOrphansNoPool(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		w := idle(t)
		other := awssim.New(awssim.Options{AccountID: "210987654321"})
		role := w.aws.Organization.AddRole(other, "pools", "arn:aws:iam::"+awssim.AccountID+":root")
		w.put("web", withAWS("accountID: '210987654321', roleARN: "+role))
		w.restWithoutWrites()
		w.want("web", "Blocked", reasonIdentityChanged, "in the account of the default credentials")

		// A deletion is of the pool that it has managed.
		w.remove("web")
		w.rest()
		w.wantGone("web")
		w.wantGroups()
		if writes := other.Writes(); len(writes) > 0 {
			t.Errorf("wrote %v to the other account", writes)
		}
	})
}

func TestARoleTakesNoPoolFromAnotherNamespace(t *testing.T) {
	harness.Bubble(t, func(t *testing.T) {
		other := idle(t).neighbour()
		other.put("web", three+", asg: {roleARN: "+harness.OwnRole+"}")
		other.annotate("web", v1.AdoptAnnotation, "true")
		other.restWithoutWrites()
		other.want("web", "Blocked", reasonOwnedElsewhere)
	})
}
