package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/engine"
	"github.com/poolwright/poolwright/internal/format/capi"
	"github.com/poolwright/poolwright/internal/format/poolfile"
	"github.com/poolwright/poolwright/internal/planner"
)

func (a *app) renderCAPI() *cobra.Command {
	var (
		paths   files
		request engine.Request
	)
	cmd := &cobra.Command{
		Use:   "capi -f PATH",
		Short: "Print pools as Cluster API machine pools",
		Long: `Print each asg or eks pool as a MachinePool with an AWSMachinePool or an
AWSManagedMachinePool, and name each field that they cannot hold on standard error.
It needs no credentials, and prints no user data.`,
		Example: "  poolwright render capi -f pools/ > machinepools.yaml",
		RunE: func(*cobra.Command, []string) error {
			set, err := a.load(paths)
			if err != nil {
				return err
			}
			request.Objects = set.Objects()
			return withPositions(set, a.printCAPI(request))
		},
	}
	paths.addFlags(cmd)
	addSelectionFlags(cmd, &paths, &request)
	return cmd
}

// printCAPI prints every pool or none, so that a pipe never gets partial output.
func (a *app) printCAPI(request engine.Request) error {
	objects, err := request.Selected()
	if err != nil {
		return err
	}
	var (
		documents []poolfile.Document
		notes     string
		refusals  []error
	)
	taken := map[string]bool{}
	for _, object := range objects {
		rendered, err := capi.Render(object)
		if err == nil && taken[rendered.Name] {
			err = fmt.Errorf("another pool is also the MachinePool %s; rename one, or print each with --pool", rendered.Name)
		}
		if err != nil {
			refusals = append(refusals, planner.About(object, err))
			continue
		}
		taken[rendered.Name] = true
		documents = append(documents, rendered.Documents...)
		for _, note := range rendered.Notes {
			notes += output.Sanitize(fmt.Sprintf("%s: %s: %s", object.Identity(), note.Field, note.Text)) + "\n"
		}
	}
	if len(refusals) > 0 {
		return errors.Join(refusals...)
	}
	text, err := poolfile.Marshal(documents...)
	if err != nil {
		return err
	}
	a.err.Message(notes)
	_, err = a.out.Write(text)
	return err
}
