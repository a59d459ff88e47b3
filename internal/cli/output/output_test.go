package output

import (
	"encoding/json"
	"flag"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s differs (-want +got):\n%s\nTo accept this: go test ./internal/cli/output -update", path, diff)
	}
}

func change(path string, from, to any, effect backend.Effect, note string) backend.Change {
	return backend.Change{Path: path, From: from, To: to, Disruption: backend.Disruption{Effect: effect}, Note: note}
}

func pool(name string, action plan.Action, nodes plan.Nodes, changes ...backend.Change) plan.Resource {
	strategies := map[plan.Action]plan.Strategy{
		plan.None: plan.Unchanged, plan.Create: plan.WriteOnly, plan.Update: plan.WriteOnly,
		plan.Roll: plan.InPlace, plan.Replace: plan.Successor, plan.Delete: plan.DrainAndDelete,
	}
	return plan.Resource{
		Kind: v1.KindWorkerPool, Cluster: "prod", Name: name, Backend: v1.BackendASG, Location: "us-east-1",
		CloudName: "prod-" + name, Action: action, Strategy: strategies[action], Nodes: nodes, Changes: changes,
	}
}

func sealed(t rapid.TB, resources ...plan.Resource) *plan.Plan {
	p, err := plan.New(resources)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func everyAction(t *testing.T) *plan.Plan {
	web := pool("web", plan.Roll, plan.Nodes{Current: 6, Target: 6, Outdated: 6, AtOnce: 2},
		change("machineTypes", []any{"m6i.large"}, []any{"m7g.large"}, backend.Roll, ""),
		change("image", "ami-0a000000000000002", "ami-0a000000000000003", backend.Roll, "the architecture changed"),
		change("labels.tier", nil, "frontend", backend.Live, ""),
		change("tags.old", "", nil, backend.Live, ""),
		change("taints", []any{"dedicated=web:NoSchedule"}, []any{"dedicated=web:NoSchedule", "gpu:NoSchedule"}, backend.Live, ""),
		change("bootstrap", nil, nil, backend.Roll, "parts[0] changed"))
	web.Impact = plan.Impact{Checked: true, Nodes: 6, Pods: 41, Findings: []impact.Finding{
		impact.NewFinding(v1.Unschedulable, "Deployment/shop/legacy-api",
			"needs kubernetes.io/arch=amd64; no node will have it", "keep an amd64 pool"),
		impact.NewFinding(v1.UnmanagedPod, "Pod/shop/debug", "no controller will bring it back", ""),
		impact.NewFinding(v1.LocalData, "StatefulSet/shop/cache", "2 pods lose emptyDir data", ""),
	}}
	web.Impact.Findings[1].Allowed = true
	old := pool("old", plan.Delete, plan.Nodes{Current: 3, AtOnce: 1})
	old.Impact = plan.Impact{Reason: "no cluster is connected", Nodes: 3}
	renamed := pool("db", plan.Replace, plan.Nodes{Current: 1, Target: 1, Outdated: 1, AtOnce: 1},
		change("cloudName", "database", "prod-db", backend.Replace, ""))
	renamed.Replaces = []string{"database"}
	noted := pool("noted", plan.None, plan.Nodes{Current: 1, Target: 1})
	noted.Notes = []string{"a newer image exists"}
	return sealed(t, web, old, renamed, noted, pool("quiet", plan.None, plan.Nodes{}),
		pool("api", plan.Update, plan.Nodes{Current: 2, Target: 4}, change("size.min", int64(2), int64(4), backend.Live, "")),
		pool("batch", plan.Create, plan.Nodes{Target: 1},
			change("volumes", nil, []any{map[string]any{"deviceName": "/dev/xvdb", "sizeGiB": int64(20)}}, backend.Live, "")))
}

// everyRoll has the same change made in each of the ways that a roll can go.
func everyRoll(t *testing.T) *plan.Plan {
	var pools []plan.Resource
	for _, strategy := range []plan.Strategy{plan.InPlace, plan.Successor, plan.Native} {
		r := pool(string(strategy), plan.Roll, plan.Nodes{Current: 3, Target: 3, Outdated: 3, AtOnce: 1},
			change("disk.sizeGiB", int64(80), int64(100), backend.Roll, ""))
		r.Strategy = strategy
		if strategy == plan.Successor {
			r.Replaces, r.CloudName = []string{r.CloudName}, r.CloudName+"-4f2a"
		}
		pools = append(pools, r)
	}
	return sealed(t, pools...)
}

// sayingEverywhere puts the text wherever a file or a cloud can.
func sayingEverywhere(t rapid.TB, text string) *plan.Plan {
	r := pool(text, plan.Update, plan.Nodes{},
		change("tags."+text, text, []any{text}, backend.Live, text), change("bootstrap", nil, nil, backend.Roll, text))
	r.Location, r.Notes, r.Replaces = text, []string{text}, []string{text}
	r.Impact = plan.Impact{Reason: text, Findings: []impact.Finding{impact.NewFinding(v1.LocalData, text, text, text)}}
	return sealed(t, r)
}

func render(t rapid.TB, format Format, colour bool, p *plan.Plan) string {
	var text strings.Builder
	if err := (Stream{Writer: &text, Colour: colour}).Plan(format, p); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestPlansMatchGoldenFiles(t *testing.T) {
	plans := map[string]*plan.Plan{
		"actions": everyAction(t),
		"rolls":   everyRoll(t),
		"empty":   sealed(t, pool("web", plan.None, plan.Nodes{Current: 2, Target: 2})),
		"awkward": sayingEverywhere(t, "a|b `c` <b> @team #1 *d*\n\x1b[2J\u009b\u202e"),
	}
	for name, p := range plans {
		for format, extension := range map[Format]string{Text: ".txt", JSON: ".json", Markdown: ".md"} {
			golden(t, name+extension, render(t, format, false, p))
		}
	}
}

func TestColourChangesOnlyTheLook(t *testing.T) {
	plain, coloured := render(t, Text, false, everyAction(t)), render(t, Text, true, everyAction(t))
	if plain == coloured {
		t.Error("the plan has no colour")
	}
	if diff := cmp.Diff(plain, ansi.Strip(coloured)); diff != "" {
		t.Errorf("(-plain +coloured):\n%s", diff)
	}
}

func awkwardText() *rapid.Generator[string] {
	pieces := strings.Split("a, ,|,`,\\,<i>,@me,#1,*,_,[x](y),&amp;,www.a.io,:x:,\n,\r,\x1b,\x7f,\u009b,\u202e,\xff,é", ",")
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 8), func(s []string) string { return "a" + strings.Join(s, "") })
}

func TestNoFormatLetsControlsThrough(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := sayingEverywhere(t, awkwardText().Draw(t, "text"))
		for _, format := range []Format{Text, JSON, Markdown} {
			got := render(t, format, false, p)
			if !utf8.ValidString(got) || strings.ContainsAny(got, "\r\x1b\x7f\u009b\u202e") {
				t.Fatalf("%s has a raw control: %q", format, got)
			}
		}
	})
}

func TestJSONKeepsTextExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.ToValidUTF8(awkwardText().Draw(t, "text"), "")
		var got plan.Plan
		if err := json.Unmarshal([]byte(render(t, JSON, false, sayingEverywhere(t, text))), &got); err != nil {
			t.Fatal(err)
		}
		if from := got.Resources[0].Changes[0].From; from != text {
			t.Fatalf("got %q back", from)
		}
	})
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	spans := regexp.MustCompile("`[^`|\n]+`|<code>[^`|<*_\\[\\\\\n]*</code>")
	markup := regexp.MustCompile("[`@\\[&_\\\\]|<i>|#1|www\\.|:x:")
	rapid.Check(t, func(t *rapid.T) {
		text := awkwardText().Draw(t, "text")
		got, tame := render(t, Markdown, false, sayingEverywhere(t, text)), render(t, Markdown, false, sayingEverywhere(t, "a"))
		outside := spans.ReplaceAllString(got, "")
		if found := markup.FindString(outside); found != "" {
			t.Fatalf("%q is outside code in:\n%s", found, got)
		}
		for _, structure := range []string{"|", "\n", "*"} {
			if strings.Count(outside, structure) != strings.Count(tame, structure) {
				t.Fatalf("the text added a %q to:\n%s", structure, got)
			}
		}
		if inner, ok := strings.CutPrefix(codeSpan(text), "<code>"); ok && html.UnescapeString(inner) != Sanitize(text)+"</code>" {
			t.Fatalf("%s does not spell the text", inner)
		}
	})
}

func TestTheOutcomeGivesEachFinalSizeThatDiffersFromThePlan(t *testing.T) {
	p := &plan.Plan{Resources: []plan.Resource{
		{Cluster: "prod", Name: "web", Action: plan.Roll, Nodes: plan.Nodes{Target: 3, Final: new(3)}},
		{Cluster: "prod", Name: "batch", Action: plan.None, Nodes: plan.Nodes{Target: 2, Final: new(4)}},
	}}
	const want = "Done: 1 rolled, 1 unchanged. prod/batch has 4 nodes, where the plan had 2."
	if got, _ := Outcome(p, false); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
