package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/source"
	"github.com/poolwright/poolwright/internal/source/karpenter"
)

func (a *app) checkKarpenter() *cobra.Command {
	var (
		opts  checkOptions
		paths []string
		edit  karpenter.Edit
	)
	cmd := &cobra.Command{
		Use:   "karpenter -f FILE",
		Short: "Check an edit of Karpenter's NodePools and node classes",
		Long: `Check Karpenter's NodePools and node classes before they are applied: which nodes drift, and which
pods no NodePool could serve afterwards. Other kinds in the files are skipped. It covers EKS Auto Mode too.`,
		Example: `  poolwright check karpenter -f nodepools/
  helm template ./nodepools | poolwright check karpenter -f -
  poolwright check karpenter -f new-pool.yaml --delete old-pool`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, extra []string) error {
			switch {
			case len(extra) > 0:
				return &usageError{"check karpenter takes each file after -f", []string{"check", "karpenter", "-f", extra[0]}}
			case len(paths)+len(edit.Delete) == 0:
				return &usageError{"check karpenter needs -f or --delete", []string{"check", "karpenter", "-f", "nodepool.yaml"}}
			}
			for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
				objects, err := a.readKarpenterPath(path)
				if err != nil {
					return err
				}
				edit.Apply.Add(objects)
			}
			return a.runCheck(cmd, &opts, func(_ context.Context, s *cluster.Snapshot) ([]source.Change, error) {
				return karpenter.Changes(s, edit)
			})
		},
	}
	opts.addFlags(cmd)
	cmd.Flags().StringArrayVarP(&paths, "file", "f", nil, "a file or folder `path`, or - for standard input; repeatable")
	cmd.Flags().StringSliceVar(&edit.Delete, "delete", nil, "delete the NodePool with this `name`, or a node class as KIND/NAME; repeatable")
	return cmd
}

// readKarpenterPath fails if a path has none of Karpenter's objects, since the check would pass an edit that it had not seen.
func (a *app) readKarpenterPath(path string) (objects karpenter.Objects, err error) {
	if path == "-" {
		path = "standard input"
		objects, err = readKarpenter(path, a.stdin)
	} else {
		objects, err = readKarpenterFiles(path, map[string]bool{})
	}
	if err == nil && objects.Empty() {
		err = fmt.Errorf("%s holds no NodePool or node class; check the path, or render it first with helm template or kubectl kustomize", path)
	}
	return objects, err
}

// readKarpenterFiles reads a file, or the YAML and JSON files below a folder. Seen holds the folders, since links may form a loop.
func readKarpenterFiles(path string, seen map[string]bool) (objects karpenter.Objects, err error) {
	file, err := os.Open(path)
	if err != nil {
		return objects, unreadablePath(path, err)
	}
	defer file.Close()
	if !isFolder(path) {
		return readKarpenter(path, file)
	}
	target, _ := filepath.EvalSymlinks(path) // It has just been opened.
	if seen[target] {
		return objects, nil
	}
	seen[target] = true
	entries, err := os.ReadDir(path)
	if err != nil {
		return objects, unreadablePath(path, err)
	}
	for _, entry := range entries {
		inner := filepath.Join(path, entry.Name())
		isData := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(inner)))
		if strings.HasPrefix(entry.Name(), ".") || (!isData && !isFolder(inner)) {
			continue
		}
		more, err := readKarpenterFiles(inner, seen)
		if err != nil {
			return objects, err
		}
		objects.Add(more)
	}
	return objects, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func readKarpenter(name string, input io.Reader) (karpenter.Objects, error) {
	data, err := io.ReadAll(io.LimitReader(input, karpenter.MaxFileSize+1))
	if err != nil {
		return karpenter.Objects{}, unreadablePath(name, err)
	}
	objects, err := karpenter.Parse(data)
	if err != nil {
		return objects, fmt.Errorf("%s: %w", name, err)
	}
	return objects, nil
}

func unreadablePath(path string, err error) error {
	return fmt.Errorf("%s cannot be read: %w; check the path and its permissions", path, withoutPath(err))
}
