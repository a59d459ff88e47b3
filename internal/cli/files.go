package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/poolwright/poolwright/api/v1"
	"github.com/poolwright/poolwright/internal/bootstrap"
	"github.com/poolwright/poolwright/internal/cli/output"
	"github.com/poolwright/poolwright/internal/load"
	"github.com/poolwright/poolwright/internal/plural"
)

// files are the paths given with -f.
type files []string

func (f *files) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP((*[]string)(f), "file", "f", nil,
		"read this `path`: a file, a folder, or - for standard input; repeatable")
	cmd.Args = filesOnlyByFlag
	cmd.ValidArgsFunction = cobra.NoFileCompletions
}

// optionalFiles checks the arguments of a command that also works with no -f.
func optionalFiles(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return filesOnlyByFlag(cmd, args)
}

func (f files) useStdin() bool { return slices.Contains(f, "-") }

var errEmptyPath = errors.New("-f is empty; give a file, a folder, or - for standard input")

// load reads and checks the files, and shows their warnings.
func (a *app) load(paths files) (*load.Set, error) {
	if slices.Contains(paths, "") {
		return nil, errEmptyPath
	}
	set, err := load.Files(paths, load.Options{Stdin: a.stdin, Check: bootstrapCheck()})
	if err != nil {
		return nil, err
	}
	for _, warning := range set.Warnings {
		a.printProblem(warning, output.Yellow, "warning: ")
	}
	if len(set.Objects()) == 0 {
		return nil, fmt.Errorf("there are no pools in %s; add a document of kind WorkerPool, or check the path", paths.describe())
	}
	return set, nil
}

// bootstrapCheck returns the check for one run.
func bootstrapCheck() func(v1.Object) []v1.Fault {
	var checker bootstrap.Checker
	return func(object v1.Object) []v1.Fault {
		if pool, ok := object.(*v1.WorkerPool); ok {
			return checker.Check(pool)
		}
		return nil
	}
}

func (f files) describe() string {
	names := slices.Clone(f)
	if i := slices.Index(names, "-"); i >= 0 {
		names[i] = "standard input"
	}
	return strings.Join(names, ", ")
}

func (a *app) validate() *cobra.Command {
	var paths files
	cmd := &cobra.Command{
		Use:        "validate -f PATH",
		Short:      "Validate pool files, without calling a cloud",
		Long:       "Validate reports every error in the files as file:line:column, with its cause and a fix.\nIt needs no credentials.",
		Example:    "  poolwright validate -f pools/",
		SuggestFor: []string{"lint", "verify"},
		RunE: func(*cobra.Command, []string) error {
			set, err := a.load(paths)
			if err != nil {
				return err
			}
			noun := "pool"
			if slices.ContainsFunc(set.Objects(), func(o v1.Object) bool { return o.Identity().Kind != v1.KindWorkerPool }) {
				noun = "resource"
			}
			return a.out.Print("Valid: " + plural.Count(len(set.Objects()), noun) + ".\n")
		},
	}
	paths.addFlags(cmd)
	return cmd
}
