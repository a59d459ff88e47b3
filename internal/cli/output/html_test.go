package output

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/net/html"
	"pgregory.net/rapid"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/capacity"
	"github.com/poolwright/poolwright/internal/impact"
	"github.com/poolwright/poolwright/internal/plan"
)

// What a browser makes of the pages is tested in test/peer/browser.

func parsePage(t rapid.TB, page string) *html.Node {
	root, err := html.Parse(strings.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func attribute(n *html.Node, name string) string {
	if at := slices.IndexFunc(n.Attr, func(a html.Attribute) bool { return a.Key == name }); at >= 0 {
		return n.Attr[at].Val
	}
	return ""
}

// elements returns those below a node that have a name, or with a dot before it a class.
func elements(root *html.Node, selector string) (found []*html.Node) {
	class, isClass := strings.CutPrefix(selector, ".")
	for n := range root.Descendants() {
		if n.Type == html.ElementNode && (n.Data == selector || isClass && slices.Contains(strings.Fields(attribute(n, "class")), class)) {
			found = append(found, n)
		}
	}
	return found
}

// wordsIn returns what each such element says.
func wordsIn(root *html.Node, selector string) (all []string) {
	for _, element := range elements(root, selector) {
		var words strings.Builder
		for n := range element.Descendants() {
			switch {
			case n.Type == html.TextNode && n.Parent.Data != "script":
				words.WriteString(n.Data)
			case slices.Contains([]string{"p", "div", "li", "dd", "td", "th", "h1", "h2", "h3", "h5"}, n.Data):
				words.WriteString(" ")
			}
		}
		all = append(all, strings.Join(strings.Fields(words.String()), " "))
	}
	return all
}

func wantWords(t *testing.T, root *html.Node, selector string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, wordsIn(root, selector)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", selector, diff)
	}
}

func pageOf(t rapid.TB, p *plan.Plan) *html.Node { return parsePage(t, render(t, HTML, false, p)) }

func drawable(name, zone string, cpu int64) plan.Node {
	return plan.Node{Name: name, Zone: zone, MachineType: "m5.large",
		Allocatable: plan.Amounts{MilliCPU: 2000, Memory: 8 << 30}, Requested: &plan.Amounts{MilliCPU: cpu, Memory: 2 << 30}}
}

func going(n plan.Node) plan.Node {
	n.Removed = true
	return n
}

func poolOf(name string, m plan.Machines) plan.Resource {
	r := pool(name, plan.Roll, plan.Nodes{})
	r.Machines, r.Capacity = &m, capacity.Of(&m)
	return r
}

func TestHTMLVerdictGoesByTheWorst(t *testing.T) {
	finding := func(code v1.FindingCode, allowed bool) []impact.Finding {
		f := impact.NewFinding(code, "Pod/a/b", "", "")
		f.Allowed = allowed
		return []impact.Finding{f}
	}
	for name, c := range map[string]struct {
		impact     plan.Impact
		leftOut    []plan.LeftOut
		unmatched  []string
		tone, want string
	}{
		"clean": {impact: plan.Impact{Checked: true, Pods: 3}, tone: "good", want: "✓ No blocker"},
		"silenced": {impact: plan.Impact{Checked: true, Findings: finding(v1.LocalData, true)},
			tone: "good", want: "✓ No blocker"},
		"warning": {impact: plan.Impact{Checked: true, Findings: finding(v1.LocalData, false)},
			tone: "caution", want: "! No blocker, with warnings"},
		"unmatched": {unmatched: []string{"preempted"}, tone: "caution", want: "! No blocker, with warnings"},
		"allowed": {impact: plan.Impact{Checked: true, Findings: finding(v1.Unschedulable, true)},
			tone: "caution", want: "! Blockers allowed"},
		"blocker": {impact: plan.Impact{Checked: true, Findings: finding(v1.Unschedulable, false)},
			tone: "danger", want: "✗ Blocked"},
		"unchecked": {impact: plan.Impact{Reason: "no cluster"}, tone: "danger", want: "? Not checked"},
		"unchecked allowed": {impact: plan.Impact{Reason: "no cluster", Findings: finding(v1.NotChecked, true)},
			tone: "caution", want: "? Not checked"},
		"no reason given": {impact: plan.Impact{Nodes: 2}, tone: "caution", want: "? Not checked"},
		"left out":        {leftOut: []plan.LeftOut{{Cluster: "eu"}}, tone: "danger", want: "? Incomplete"},
		"everything": {impact: plan.Impact{Reason: "no cluster", Findings: finding(v1.NotChecked, false)}, leftOut: []plan.LeftOut{{}},
			tone: "danger", want: "✗ Blocked, incomplete, not checked"},
	} {
		t.Run(name, func(t *testing.T) {
			web := pool("web", plan.Roll, plan.Nodes{})
			web.Impact = c.impact
			p := sealed(t, pool("api", plan.Update, plan.Nodes{}), web)
			p.LeftOut, p.UnmatchedAllowances = c.leftOut, c.unmatched
			page := pageOf(t, p)
			wantWords(t, page, "h1", c.want)
			if got := attribute(elements(page, ".verdict")[0], "class"); got != "verdict "+c.tone {
				t.Errorf("the verdict has the class %q", got)
			}
		})
	}
}

func TestHTMLDoesNotPassARollback(t *testing.T) {
	web := pool("web", plan.Roll, plan.Nodes{})
	web.Strategy, web.Impact = plan.Rollback, plan.Impact{}
	page := pageOf(t, sealed(t, web))
	wantWords(t, page, "h1", "? Going back, not checked")
	wantWords(t, page, ".good")
}

// eventfulPlan has each thing that is said around the resources too.
func eventfulPlan(t *testing.T) *plan.Plan {
	p := everyAction(t)
	p.LeftOut, p.UnmatchedAllowances = []plan.LeftOut{{Cluster: "eu", Error: "no answer\nfrom it"}}, []string{"preempted"}
	p.SnapshotAge = "The snapshot is 3h old."
	for i := range p.Resources {
		r := &p.Resources[i]
		if r.Action == plan.None {
			continue
		}
		r.Order, r.Wave = i+1, i/3
		r.Machines = &plan.Machines{
			Before: []plan.Node{going(drawable("old", "a", 1500))}, After: []plan.Node{drawable("", "a", 750), drawable("", "b", 750)},
			AfterKnown: true, Assumptions: []string{"zones stay even"},
		}
		r.Capacity = capacity.Of(r.Machines)
		if i > 0 {
			r.Cost = &plan.Cost{Currency: "EUR", Before: 70.08, After: 140.16, Assumptions: []string{"Spot prices hold"}}
		}
	}
	p.Capacity, p.Cost = capacity.Total(p), &plan.Cost{Currency: "EUR", Before: 280.32, After: 560.64}
	p.Capacity.Assumptions, p.Cost.Assumptions = []string{"omits unfound groups"}, []string{"skips other currencies"}
	return p
}

func TestHTMLSaysAllThatMarkdownDoes(t *testing.T) {
	words := func(text string) []string {
		return strings.FieldsFunc(strings.ToLower(strings.ReplaceAll(text, "<br>", " ")), func(r rune) bool {
			return strings.ContainsRune(" \n#*`|>:;,.()-/", r)
		})
	}
	for _, p := range []*plan.Plan{eventfulPlan(t), everyRoll(t)} {
		said := words(wordsIn(pageOf(t, p), "body")[0])
		for _, word := range words(render(t, Markdown, false, p)) {
			heading := slices.Contains([]string{"severity", "finding", "object", "why", "capacity"}, word)
			if !heading && !slices.Contains(said, word) {
				t.Errorf("the page lacks %q", word)
			}
		}
	}
}

func TestHTMLIsTheSameEachTime(t *testing.T) {
	for range 5 {
		if render(t, HTML, false, eventfulPlan(t)) != render(t, HTML, true, eventfulPlan(t)) {
			t.Fatal("two pages of one plan differ")
		}
	}
}

// skeleton is a page's elements and the names of their attributes.
func skeleton(root *html.Node) (parts []string) {
	for n := range root.Descendants() {
		if n.Type != html.TextNode {
			parts = append(parts, n.Data)
		}
		for _, a := range n.Attr {
			parts = append(parts, a.Key)
		}
	}
	return parts
}

func markupText() *rapid.Generator[string] {
	pieces := strings.Split(`a, ,",',<,>,<i>,</script>,</pre>,</title>,<!--,&amp;,&#60,x=y,é,`+"\n,\r,\x00,\u009b,\u202e,\xff", ",")
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 8), func(s []string) string { return "A" + strings.Join(s, "") + "a" })
}

// wantOnlyText compares a page that has the text everywhere with one that has a plain word there.
func wantOnlyText(t *rapid.T, pageSaying func(text string) string) {
	text := markupText().Draw(t, "text")
	got := pageSaying(text)
	if diff := cmp.Diff(skeleton(parsePage(t, pageSaying("A"))), skeleton(parsePage(t, got))); diff != "" {
		t.Fatalf("the text changed the page's elements (-plain +got):\n%s", diff)
	}
	if shown := wordsIn(parsePage(t, got), "h5")[0]; shown != strings.Join(strings.Fields(Sanitize(text)), " ") {
		t.Fatalf("the zone is shown as %q", shown)
	}
	if at := strings.IndexFunc(got, func(r rune) bool { return r > '~' || r < ' ' && r != '\n' }); at >= 0 {
		t.Fatalf("the page is not printable ASCII at %q", got[at:])
	}
}

func TestHTMLKeepsTextAsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.SampledFrom([]int{1, rowsInPool + 1}).Draw(t, "nodes")
		wantOnlyText(t, func(text string) string {
			p, node := sayingEverywhere(t, text), drawable(text, text, 500)
			node.MachineType = text
			r := &p.Resources[0]
			r.Machines = &plan.Machines{Before: slices.Repeat([]plan.Node{node}, count), Assumptions: []string{text}}
			r.Capacity, r.Cost = capacity.Of(r.Machines), &plan.Cost{Currency: text, Assumptions: []string{text}}
			r.Impact.Findings = append(r.Impact.Findings, impact.NewFinding(v1.Unschedulable, "Pod/"+text+"/"+text, text, text))
			p.LeftOut, p.UnmatchedAllowances = []plan.LeftOut{{Cluster: text, Error: text}}, []string{text}
			return render(t, HTML, false, p)
		})
	})
}

func TestHTMLMarksTheNodesThatGoAndCome(t *testing.T) {
	booting := drawable("", "b", 0)
	page := pageOf(t, sealed(t, poolOf("web", plan.Machines{
		Before:     []plan.Node{going(drawable("old", "a", 1500)), drawable("kept", "a", 500), booting},
		After:      []plan.Node{drawable("kept", "a", 2500), booting, drawable("", "b", 1)},
		AfterKnown: true,
	})))
	wantWords(t, page, ".zone",
		"a Before 2 nodes kept m5.large CPU 25% Memory 25% old goes m5.large CPU 75% Memory 25% "+
			"After 1 node kept m5.large CPU 125% Memory 25%",
		"b Before 1 node unknown name m5.large CPU 0% Memory 25% "+
			"After 2 nodes unknown name m5.large CPU 0% Memory 25% to be launched new m5.large CPU 1% Memory 25%")
}

func TestHTMLNamesEachNodeOfALargePool(t *testing.T) {
	before := slices.Repeat([]plan.Node{going(drawable("old", "a", 1500))}, rowsInPool)
	before = append(before, going(drawable("idle", "a", 100)), drawable("kept", "a", 500))
	page := pageOf(t, sealed(t, poolOf("web", plan.Machines{Before: before, After: before[rowsInPool+1:], AfterKnown: true})))
	wantWords(t, page, ".strip", "1 node: CPU 25%, memory 25%", "13 go CPU 5% to 75%, memory 25%", "CPU 25%, memory 25%")
	const kept = "kept: a, m5.large, CPU 25%, memory 25%"
	wantWords(t, page, "pre",
		kept+strings.Repeat(" old: a, m5.large, CPU 75%, memory 25%, goes", rowsInPool)+
			" idle: a, m5.large, CPU 5%, memory 25%, goes", kept)
}

func TestHTMLShowsNothingUnknownAsZero(t *testing.T) {
	unread := going(drawable("old", "", 0))
	unread.Requested = nil
	for _, count := range []int{1, rowsInPool + 1} {
		page := pageOf(t, sealed(t, poolOf("web", plan.Machines{Before: slices.Repeat([]plan.Node{unread}, count)})))
		said := wordsIn(page, "article")[0]
		for _, want := range []string{"→ not known", "Cost not known", "unknown zone", "requests not known", "After not known"} {
			if !strings.Contains(said, want) {
				t.Errorf("want %q in %q", want, said)
			}
		}
		if strings.Contains(said, " 0") || len(elements(page, "svg")) > 0 {
			t.Errorf("there is a zero or a bar in %q", said)
		}
	}
}

func TestHTMLFoldsOnlyPoolsOfWhichThereIsNothingToSay(t *testing.T) {
	page := pageOf(t, everyAction(t))
	wantWords(t, elements(page, ".unchanged")[0], "h3", "WorkerPool prod/quiet (asg, us-east-1)")
}

func TestHTMLFiltersByRealNamespacesOnly(t *testing.T) {
	r := pool("web", plan.Roll, plan.Nodes{})
	const address = `aws_eks_node_group/aws_eks_node_group.a["x/y"]`
	for _, object := range []string{"Pod/shop/a", "Job/shop/b", "Pod/billing/a", "Node/a", address} {
		r.Impact.Findings = append(r.Impact.Findings, impact.NewFinding(v1.LocalData, object, "", ""))
	}
	wantWords(t, pageOf(t, sealed(t, r)), "option", "All", "(no namespace) (2)", "billing (1)", "shop (2)")
}

func TestHTMLSuggestsCommandsAsThePluginRunsThem(t *testing.T) {
	r := pool("web", plan.Roll, plan.Nodes{})
	r.Notes = []string{"poolwright pin moves it"}
	r.Impact.Findings = []impact.Finding{impact.NewFinding(v1.LocalData, "Pod/a/b", "", "poolwright pin mends it")}
	var page strings.Builder
	if err := (Stream{Writer: &page}).AsPlugin([]string{"pin"}).Plan(HTML, sealed(t, r)); err != nil {
		t.Fatal(err)
	}
	wantWords(t, parsePage(t, page.String()), ".notes", "Note: kubectl poolwright pin moves it")
	wantWords(t, parsePage(t, page.String()), ".fix", "Fix: kubectl poolwright pin mends it")
}
