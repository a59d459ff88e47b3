package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/poolwright/poolwright/internal/cluster"
	"github.com/poolwright/poolwright/internal/kube"
	"github.com/poolwright/poolwright/internal/snapshotfile"
)

// clusterReader is the flags of a command that reads one cluster, and no pool file.
type clusterReader struct {
	clusters clusters
}

func (r *clusterReader) addFlags(cmd *cobra.Command) {
	r.clusters.addFlags(cmd)
	cmd.Flags().Lookup("context").Usage = "kubeconfig context `name` (default: the current one)"
}

func (r *clusterReader) read(ctx context.Context) (*cluster.Snapshot, error) {
	client, err := r.clusters.connectChosen()
	if err != nil {
		return nil, err
	}
	return client.TakeSnapshot(ctx)
}

// connectChosen returns the cluster that the flags choose, for a command that cannot do without it.
func (c *clusters) connectChosen() (*kube.Client, error) {
	client, err := c.connect("")
	switch {
	case errors.Is(err, kube.ErrNoKubeconfig):
		return nil, fmt.Errorf("%w; set KUBECONFIG, or pass --kubeconfig", err)
	case errors.Is(err, kube.ErrNoCurrentContext):
		return nil, fmt.Errorf("%w; pass --context", err)
	}
	return client, err
}

// snapshotFlag is --snapshot, which only commands that write nothing have.
type snapshotFlag struct {
	path string
	// loaded is nil unless the flag was given, and its file has been read.
	loaded *cluster.Snapshot
	// age is a sentence that says how old that is.
	age string
}

func (f *snapshotFlag) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.path, "snapshot", "", "read this `file` from poolwright snapshot, and not the cluster; - is standard input")
}

// loadSnapshot reads the flag's file, if it was given, and says how old that is.
func (a *app) loadSnapshot(cmd *cobra.Command, f *snapshotFlag) (err error) {
	flags := cmd.Flags()
	files, _ := flags.GetStringArray("file") // Not every command has -f.
	switch {
	case !flags.Changed("snapshot"):
		return nil
	case f.path == "":
		return errors.New("--snapshot is empty; give a file, or leave the flag out to read the cluster")
	case flags.Changed("kubeconfig") || flags.Changed("context"):
		return errors.New("--snapshot stands in for the cluster; leave out --kubeconfig and --context")
	case f.path == "-" && slices.Contains(slices.Concat(files, flags.Args()), "-"):
		return errors.New("standard input cannot hold both the snapshot and another file; give --snapshot a path")
	}
	if f.loaded, err = a.readSnapshot(f.path); err != nil {
		return fmt.Errorf("--snapshot %s: %w", f.path, err)
	}
	f.age = describeAge(f.loaded)
	a.err.Message(f.age + "\n")
	return nil
}

func (a *app) readSnapshot(path string) (*cluster.Snapshot, error) {
	if path == "-" {
		return snapshotfile.Read(a.stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w; check the path", withoutPath(err))
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, withoutPath(err)
	}
	if info.IsDir() {
		return nil, errors.New("it is a folder; give the file that poolwright snapshot wrote")
	}
	if err := snapshotfile.CheckSize(info.Size()); err != nil {
		return nil, err
	}
	return snapshotfile.Read(file)
}

func describeAge(s *cluster.Snapshot) string {
	age := duration.HumanDuration(max(time.Since(s.Time), 0))
	return fmt.Sprintf("The cluster is as in a snapshot taken %s ago, on %s UTC.", age, s.Time.UTC().Format("2006-01-02 at 15:04"))
}
