package output

import (
	"github.com/poolwright/poolwright/internal/hint"
	"github.com/poolwright/poolwright/internal/progress"
)

const orNoDrain = "or pass --no-drain to end nodes with their pods on them"

var hintTexts = map[hint.Kind]string{
	hint.Retry:                   "run the command again",
	hint.RetryLater:              "run the command again when the cloud is less busy",
	hint.RetryWithLongerTimeout:  "run the command again, perhaps with a longer --timeout",
	hint.ResumeOrGoBack:          "run the same command to go on, poolwright rollback to take it back, or poolwright abort to give it up",
	hint.Resume:                  "run the same command to go on, or poolwright abort to give it up",
	hint.WaitForLease:            "wait for that run to end",
	hint.Adopt:                   "pass --adopt to take it over with its nodes, or set another spec.cloudName",
	hint.TakeOver:                "set that spec.owner, or pass --adopt to take it over",
	hint.Allow:                   "to go on regardless, pass --allow ",
	hint.SetKubeconfig:           "set KUBECONFIG, " + orNoDrain,
	hint.ChooseClusterToDrain:    "choose the pool's cluster with --context or spec.kubeContext, " + orNoDrain,
	hint.ChooseClusterToUncordon: "choose its cluster with --context, or pass --no-drain to leave them as they are",
	hint.SkipRoll:                "or pass --no-roll to leave them running",
	hint.DeleteUnready:           "--delete-unready deletes the pods that are not Ready on outdated nodes",
	hint.DefineDefaults:          "define it, or pass the file that does with -f",
	hint.AwaitWindow:             "run the same command then, or pass --ignore-window",
	hint.ChooseClusters:          "to go on with the others, name them with --cluster",
}

// Advice words hints for someone at a command line.
var Advice = hint.Wording(func(h hint.Hint) string { return hintTexts[h.Kind] + h.Allowance })

// WithAdvice returns a sink that puts each event's hint into its detail.
func WithAdvice(sink progress.Sink) progress.Sink {
	return func(event progress.Event) {
		event.Detail, event.Hint = Advice.Append(event.Detail, event.Hint), hint.Hint{}
		sink.Send(event)
	}
}
