package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

const versionFlag = "version"

// release overrides the version that Go records. Only the linker sets it:
//
//	-ldflags "-X github.com/poolwright/poolwright/internal/cli.release=v1.2.3"
var release string

func buildVersion() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	return describeBuild(release, info)
}

// releaseVersion is buildVersion without the commit and the platform.
func releaseVersion() string {
	version, _, _ := strings.Cut(buildVersion(), ",")
	return version
}

func describeBuild(release string, info *debug.BuildInfo) string {
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	text := cmp.Or(release, info.Main.Version, "(devel)")
	if commit := settings["vcs.revision"]; commit != "" {
		text += fmt.Sprintf(", commit %.12s", commit)
	}
	if settings["vcs.modified"] == "true" {
		text += " with local changes"
	}
	return fmt.Sprintf("%s, %s %s/%s", text, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  noArguments,
		RunE:  func(*cobra.Command, []string) error { return a.printVersion() },
	}
}

func (a *app) printVersion() error {
	return a.out.Print("poolwright " + buildVersion() + "\n")
}
