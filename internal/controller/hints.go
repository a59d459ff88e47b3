package controller

import (
	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/hint"
)

const (
	triedAgain      = "it is tried again"
	annotateToAdopt = "set the annotation " + v1.AdoptAnnotation + `: "true" to take it over`
)

var hintTexts = map[hint.Kind]string{
	hint.Retry:                   triedAgain,
	hint.RetryLater:              triedAgain,
	hint.RetryWithLongerTimeout:  triedAgain,
	hint.ResumeOrGoBack:          "the next try goes on with it",
	hint.Resume:                  "the next try goes on with it",
	hint.WaitForLease:            "the controller waits for that run to end",
	hint.Adopt:                   annotateToAdopt + " with its nodes, or set another spec.cloudName",
	hint.TakeOver:                "set that spec.owner, or " + annotateToAdopt,
	hint.Allow:                   "to go on regardless, add to spec.rollout.allow: ",
	hint.SetKubeconfig:           triedAgain,
	hint.ChooseClusterToDrain:    triedAgain,
	hint.ChooseClusterToUncordon: triedAgain,
	hint.SkipRoll:                "", // A resource has no way to ask for that.
	hint.DeleteUnready:           "delete the pods that are not Ready on outdated nodes, if those nodes are what ails them",
	hint.DefineDefaults:          "create it in this namespace",
	hint.AwaitWindow:             "the controller goes on then",
	hint.ChooseClusters:          "", // It has one cluster.
}

// advice words hints for someone who edits resources, and has no flags to pass.
var advice = hint.Wording(func(p hint.Hint) string { return hintTexts[p.Kind] + p.Allowance })
