package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/format/capi"
	"github.com/poolwright/poolwright/internal/format/convert"
	"github.com/poolwright/poolwright/internal/format/eksctl"
	"github.com/poolwright/poolwright/internal/format/poolfile"
	"github.com/poolwright/poolwright/internal/plural"
)

// converters are chosen by the API group in a document's apiVersion.
var converters = []struct {
	apiGroup string
	convert  func(*convert.Conversion)
}{
	{eksctl.APIGroup, eksctl.Convert},
	{capi.APIGroup, capi.Convert},
}

const convertTakes = "convert takes eksctl's ClusterConfig (eksctl.io/v1alpha5), " +
	"and Cluster API's machine pools for AWS (cluster.x-k8s.io)"

func (a *app) convert() *cobra.Command {
	var paths files
	cmd := &cobra.Command{
		Use:   "convert -f PATH",
		Short: "Print pools from eksctl or Cluster API files",
		Long: `Convert prints a pool for each node group in the files, without calling a cloud. On standard error
it names each field that it left out, and each group that it refused; a refusal makes it exit with 1.

What the files do not hold, such as the subnets and role that eksctl would create, is marked FILL IN.
It goes in one PoolDefaults, unless a pool needs its own. Validate names each mark that is left.
The labels that eksctl adds by itself, under alpha.eksctl.io, are not in the pools.`,
		Example: `  poolwright convert -f cluster.yaml > pools.yaml
  envsubst '$CLUSTER_NAME $AWS_REGION' < template.yaml | poolwright convert -f -`,
		RunE: func(*cobra.Command, []string) error { return a.convertFiles(paths) },
	}
	paths.addFlags(cmd)
	return cmd
}

func (a *app) convertFiles(paths files) error {
	if slices.Contains(paths, "") {
		return errEmptyPath
	}
	c, err := convert.Read(paths, a.stdin)
	if err != nil {
		return err
	}
	for _, converter := range converters {
		if len(c.SourcesOf(converter.apiGroup)) > 0 {
			converter.convert(c)
		}
	}
	if len(c.Pools)+len(c.Refused) == 0 {
		return fmt.Errorf("there are no node groups in %s; %s", paths.describe(), convertTakes)
	}
	documents, err := c.Documents()
	if err != nil {
		return err
	}
	text, err := poolfile.Marshal(documents...)
	if err != nil {
		return err
	}
	if c.HoldsUserData() {
		err = a.printPrivately(text)
	} else {
		_, err = a.out.Write(text)
	}
	if err != nil {
		return err
	}
	a.printConversion(c)
	if len(c.Refused) > 0 {
		return exitStatus(exitError)
	}
	return nil
}

// printConversion prints the refusals last, so that they do not scroll away.
func (a *app) printConversion(c *convert.Conversion) {
	for _, field := range c.LeftOut() {
		a.printProblem(field, output.Yellow, "left out: ")
	}
	for _, note := range c.Notes {
		a.printProblem(note, output.Yellow, "note: ")
	}
	for _, refusal := range c.Refused {
		label := "refused: "
		if refusal.Group != "" {
			label = fmt.Sprintf("refused %.63q: ", refusal.Group)
		}
		a.printProblem(refusal.Problem, output.Red, label)
	}
	summary := "Converted " + plural.Count(len(c.Pools), "pool") + "."
	if c.Incomplete() {
		summary += " Replace each FILL IN, then run poolwright validate."
	}
	a.err.Message(summary + "\n")
}
