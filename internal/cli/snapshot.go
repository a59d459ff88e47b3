package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/moby/sys/atomicwriter"
	"github.com/spf13/cobra"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/plural"
	"github.com/poolwright/poolwright/internal/snapshotfile"
)

func (a *app) snapshot() *cobra.Command {
	var (
		live    clusterReader
		path    string
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use:   "snapshot -o FILE",
		Short: "Save a cluster to a file, to check against it offline with --snapshot",
		Long: `Snapshot saves what check and plan read of a cluster, so that they can run where it cannot be
reached. The file holds no environment variables, arguments or Secrets.`,
		Example: `  poolwright snapshot -o prod.json.gz
  poolwright check terraform plan.json --snapshot prod.json.gz`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case path == "" || len(args) > 0:
				return &usageError{"snapshot takes the file to write only with -o", []string{"snapshot", "-o", "cluster.json.gz"}}
			case path == "json" || path == "yaml":
				return &usageError{"snapshot's -o names a file, and not a format", []string{"snapshot", "-o", "cluster.json.gz"}}
			case path == "-" && a.out.IsTerminal():
				return errors.New("a snapshot is compressed, and standard output is a terminal; give -o a file, or redirect it")
			}
			if err := checkTimeout(timeout); err != nil {
				return err
			}
			ctx, stop := untilSignal(cmd.Context(), func() {})
			defer stop()
			ctx, cancel := withAnswerTimeout(ctx, timeout)
			defer cancel()
			s, err := live.read(ctx)
			if err != nil {
				return withCause(ctx, err)
			}
			return a.saveSnapshot(s, path)
		},
	}
	live.addFlags(cmd)
	cmd.Flags().StringVarP(&path, "output", "o", "", "`path` of the file to write, or - for standard output")
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Minute, "longest wait for the cluster")
	return cmd
}

func (a *app) saveSnapshot(s *cluster.Snapshot, path string) error {
	var content bytes.Buffer
	if err := snapshotfile.Write(&content, s); err != nil {
		return fmt.Errorf("encoding the snapshot: %w", err)
	}
	if path == "-" {
		if err := a.printPrivately(content.Bytes()); err != nil {
			return fmt.Errorf("writing the snapshot: %w", err)
		}
	} else if err := replaceFile(path, content.Bytes()); err != nil {
		return fmt.Errorf("-o %s: %w; give a file in a folder that you can write to, or - for standard output", path, withoutPath(err))
	}
	if len(s.Unread) > 0 {
		var unread []string
		for _, resource := range s.Unread {
			unread = append(unread, string(resource))
		}
		a.err.Message(fmt.Sprintf("warning: the snapshot lacks %s, which these credentials cannot read; %s\n",
			strings.Join(unread, ", "), kube.BindPlanRole))
	}
	a.err.Message(fmt.Sprintf("Saved %s and %s.\n", plural.Count(len(s.Nodes), "node"), plural.Count(len(s.Pods), "pod")))
	return nil
}

// replaceFile writes a file whole or not at all, for its owner alone to read. It follows a link, and never replaces a device.
func replaceFile(path string, content []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return atomicwriter.WriteFile(path, content, 0o600)
}

// withoutPath returns the cause of a failed file operation, for a message that names the file itself.
func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}
