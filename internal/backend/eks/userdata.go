package eks

import (
	"encoding/base64"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/backend/launch"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/lists"
)

// EKS takes new user data only by replacing every node. This file says which differences are worth that.

// keepsBootstrap reports whether the group can stay on the user data that it has.
func (w *wanted) keepsBootstrap(g *group) bool { return w.bootsAlike(g) && !w.joinsOtherwise(g) }

// bootsAlike is keepsBootstrap without regard to the join token, the labels and the taints.
func (w *wanted) bootsAlike(g *group) bool {
	if g.version == nil {
		return len(w.UserData.Reveal()) == 0 && w.external == nil
	}
	if w.external != nil {
		return aws.ToString(g.version.Data.UserData) == aws.ToString(w.external.Data.UserData)
	}
	return g.version.Metadata.BootDigest == w.Metadata.BootDigest || w.sameUserData(g.version)
}

// joinsOtherwise reports a change of the join token, the labels or the taints that new nodes would be wrong without.
func (w *wanted) joinsOtherwise(g *group) bool {
	if g.version == nil || w.external != nil || w.sameUserData(g.version) {
		return false
	}
	// EKS adds a label that the kubelet lacks, but leaves one that the kubelet has.
	if !lists.Subset(bootstrap.ListedLabels(g.version.UserData()), bootstrap.ListedLabels(w.UserData)) {
		return true
	}
	if live := g.version.Metadata; live.LiveRolls {
		return live.LiveDigest != w.Metadata.LiveDigest
	}
	// Release 1 rolled for neither a token nor a taint, and an upgrade must not make up for that.
	return w.hasOtherToken(g) && g.metadata.token != "" && g.metadata.token != bootstrap.TokenDigest(w.UserData)
}

func (w *wanted) hasOtherToken(g *group) bool {
	return g.version != nil && w.external == nil && bootstrap.TokenDigest(g.version.UserData()) != bootstrap.TokenDigest(w.UserData)
}

func (w *wanted) sameUserData(version *launch.Version) bool {
	return aws.ToString(version.Data.UserData) == base64.StdEncoding.EncodeToString(w.UserData.Reveal())
}

// staleLaunch returns backend.Desired.StaleLaunch.
func (w *wanted) staleLaunch(g *group) string {
	switch {
	case g.version == nil || w.external != nil || !g.marked() || w.needsVersionUpdate(g):
		return ""
	case w.hasOtherToken(g):
		return "an earlier join token"
	case !w.sameUserData(g.version):
		return launch.EarlierUserData
	case g.version.Ours && !g.version.TagsDisks(w.Launch):
		return "earlier tags"
	case !slices.Equal(launch.IDs(w.Pool.Spec.EKS.SecurityGroups), launch.IDs(w.nextSecurityGroups)):
		return "the cluster's own security group"
	default:
		return ""
	}
}

// growthFindings blocks adding nodes that would join with a token which the file no longer has.
func (w *wanted) growthFindings(g *group, count int) []backend.Finding {
	if count <= g.desiredCount() || g.empty() || !w.hasOtherToken(g) || w.needsVersionUpdate(g) {
		return nil
	}
	return []backend.Finding{{
		Code:    v1.NotRegistered,
		Message: "the nodes that it adds would join with an earlier token than the file's",
		Fix:     "run poolwright roll before you change the size; or allow this, if that token is still valid",
	}}
}
