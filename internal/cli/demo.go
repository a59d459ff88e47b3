package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/load"
)

const demoPool = `apiVersion: poolwright.dev/v1
kind: WorkerPool
metadata:
  name: web
spec:
  cluster: prod
  size: {min: 4, max: 8}
  machineTypes: [m5.large]
  labels: {tier: frontend}
  rollout: {soak: 1s}   # the default is 2m
  asg:
    region: us-east-1
    subnets: [{tags: {tier: private}}]
    securityGroups: [{tags: {Name: prod-workers}}]
    instanceProfile: prod-workers
    image: {os: al2023}
    bootstrap: {nodeadm: {}}
`

func (a *app) demo() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Check a Terraform plan, roll a pool and catch a bad image, in a simulated cloud",
		Long: "Demo runs the real commands against a simulated AWS and cluster. It needs no account, and\n" +
			"reads none of your credentials or settings.",
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			ctx, stop := untilSignal(cmd.Context(), func() {})
			defer stop()
			simulated, err := startDemoSandbox()
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, simulated.close()) }()
			d := demo{app: a, sandbox: simulated}
			return withCause(ctx, d.runSections(ctx))
		},
	}
}

type demo struct {
	*app
	sandbox *demoSandbox
	// file is the pool's file as the demo has it now.
	file string
}

// demoStep prints one part of a section of the demo.
type demoStep = func(context.Context) error

func (d *demo) runSections(ctx context.Context) error {
	withoutLabel := strings.NewReplacer("m5.large", "m6i.large", "tier: frontend", "team: shop").Replace(demoPool)
	withLabel := strings.Replace(withoutLabel, "team: shop", "team: shop, tier: frontend", 1)
	withBadImage := strings.Replace(withLabel, "os: al2023", "id: "+demoBadImage, 1)
	const applyLine = "apply -f web.yaml --yes"
	apply, plan := d.command(applyLine, d.applyFile), d.command("plan -f web.yaml", d.planFile)
	sections := []struct {
		title string
		steps []demoStep
	}{
		{"Check a Terraform plan that changes an instance type. The cloud and the cluster here are simulated.",
			[]demoStep{d.checkTerraformPlan}},
		{"Poolwright can also make such changes. Describe a pool in web.yaml, and create it.",
			[]demoStep{d.write(demoPool), apply, d.startWorkloads}},
		{"Move to newer machines, and tidy the labels. The plan says what that would do to the pods.",
			[]demoStep{d.write(withoutLabel), plan}},
		{"Keep the label. Now nothing blocks, and the nodes are replaced with the workloads up.",
			[]demoStep{d.write(withLabel), apply, d.printReport}},
		{"Try an image whose nodes join, but on which pods crash. The canary catches it, and apply goes back.",
			[]demoStep{d.write(withBadImage), d.command(applyLine, d.applyAndGoBack), d.printReport}},
		{"Revert the file. The cloud matches it, with no state file to keep.", []demoStep{d.write(withLabel), plan}},
	}
	for i, section := range sections {
		d.out.Message(d.out.Paint(output.Bold, fmt.Sprintf("%d. %s", i+1, section.title)) + "\n\n")
		for _, step := range section.steps {
			if err := step(ctx); err != nil {
				return err
			}
			d.out.Message("\n")
		}
	}
	return d.out.Print(d.out.Reword("To try files of your own: poolwright sandbox --help\n"))
}

// write changes the file, and shows all of a new one or the lines that differ.
func (d *demo) write(file string) demoStep {
	return func(context.Context) error {
		before, after := slices.Collect(strings.Lines(d.file)), slices.Collect(strings.Lines(file))
		var shown strings.Builder
		show := func(style output.Style, sign, line string) {
			shown.WriteString(d.out.Paint(style, sign+strings.TrimSuffix(line, "\n")) + "\n")
		}
		for i, line := range after {
			switch {
			case len(before) != len(after):
				show(output.Plain, "    ", line)
			case before[i] != line:
				show(output.Red, "  - ", before[i])
				show(output.Green, "  + ", line)
			}
		}
		d.file = file
		return d.out.Print(shown.String())
	}
}

// command shows a command line, and does its work on the file.
func (d *demo) command(line string, work func(context.Context, *runner) error) demoStep {
	return func(ctx context.Context) error {
		d.out.Message(d.out.Paint(output.Cyan, "$ poolwright "+line) + "\n")
		set, err := load.Files([]string{"-"}, load.Options{Stdin: strings.NewReader(d.file), Check: bootstrapCheck()})
		if err != nil {
			return err
		}
		r := d.newRunner(set, engine.Request{}, d.sandbox.connectors())
		r.engine.Poll = 200 * time.Millisecond
		return work(ctx, r)
	}
}

func (d *demo) applyFile(ctx context.Context, r *runner) error {
	return d.runApply(ctx, r, &applyOptions{planOptions: planOptions{prices: demoPrices()}, yes: true})
}

// applyAndGoBack is applyFile for a change that must fail. Any other end fails the demo.
func (d *demo) applyAndGoBack(ctx context.Context, r *runner) error {
	err := d.applyFile(ctx, r)
	if !errors.Is(err, engine.ErrRolledBack) {
		return cmp.Or(err, errors.New("the bad image was not caught"))
	}
	d.report(err)
	return nil
}

func (d *demo) planFile(ctx context.Context, r *runner) error {
	return d.runPlan(ctx, r, &planOptions{prices: demoPrices()})
}

func (d *demo) startWorkloads(ctx context.Context) error {
	if err := d.sandbox.startWorkloads(ctx); err != nil {
		return err
	}
	d.sandbox.cluster.ResetReport()
	return d.out.Print(fmt.Sprintf("The shop's workloads start on it: %d pods.\n", len(d.sandbox.cluster.Pods())))
}

// printReport prints what the simulated cluster has recorded since the last time.
func (d *demo) printReport(context.Context) error {
	report := d.sandbox.cluster.Report()
	d.sandbox.cluster.ResetReport()
	return d.out.Print(fmt.Sprintf("The cluster saw %d evictions and %d lost pods. shop/api never had fewer than %d Ready.\n",
		report.Evictions, len(report.Lost), report.FewestReady["shop/api"]))
}
