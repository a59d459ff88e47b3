package controller

import (
	"strings"

	v1 "github.com/poolwright/poolwright/api/v1"
)

// advice pairs what the engine tells the user of a command line with what can
// be done to a resource. A test fails if a phrase is no longer in the source.
// Of two that begin alike, the longer comes first.
var advice = []string{
	"pass --adopt", "set the annotation " + v1.AdoptAnnotation + `: "true"`,
	"(--allow ", "(spec.rollout.allow: ",
	"define it, or pass the file that does with -f", "create it in this namespace",
	"run the same command to go on, or poolwright abort to give it up", "the next try goes on with it",
	"; poolwright abort gives it up", "",
	"run the command again, perhaps with a longer --timeout", "it is tried again",
	"run the command again", "it is tried again",
	"wait for that run to end", "the controller waits for that run to end",
	"choose the pool's cluster with --context or spec.kubeContext, or pass --no-drain to end nodes with their pods on them", "it is tried again",
	"choose its cluster with --context, or pass --no-drain to leave them as they are", "it is tried again",
	", or --no-roll to leave them running", "",
}

var inOurTerms = strings.NewReplacer(append([]string{"\n", "; "}, advice...)...)
