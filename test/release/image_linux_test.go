//go:build peer

package release

import (
	"crypto/x509"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/poolwright/poolwright/test/harness"
)

func TestTheImageRunsAsItsUser(t *testing.T) {
	clone, folder, root := taggedClone(t), t.TempDir(), t.TempDir()
	run(t, clone, nil, "make", "dist", "TARGETS=linux/"+runtime.GOARCH)
	run(t, folder, nil, "tar", "-xf", filepath.Join(clone, "dist", "poolwright-image_"+tag+".tar"))
	outer := must(layout.ImageIndexFromPath(folder))(t)
	index := must(outer.ImageIndex(must(outer.IndexManifest())(t).Manifests[0].Digest))(t)
	image := must(index.Image(must(index.IndexManifest())(t).Manifests[0].Digest))(t)
	unpack := exec.CommandContext(t.Context(), "tar", "-xpC", root)
	unpack.Stdin = mutate.Extract(image)
	must(unpack.Output())(t)
	must(0, os.Chmod(root, 0o755))(t)
	if !x509.NewCertPool().AppendCertsFromPEM(read(t, filepath.Join(root, "etc/ssl/certs/ca-certificates.crt"))) {
		t.Error("the image has no root certificates")
	}

	config := must(image.ConfigFile())(t).Config
	var uid, gid uint32
	must(fmt.Sscanf(config.User, "%d:%d", &uid, &gid))(t)
	deployment := read(t, harness.RepoPath(t, "deploy/controller/deployment.yaml"))
	if !strings.Contains(string(deployment), fmt.Sprint("runAsUser: ", uid, "\n")) {
		t.Errorf("the Deployment does not run as the image's user, %d", uid)
	}
	inside := func(args ...string) string {
		cmd := &exec.Cmd{Path: config.Entrypoint[0], Args: append(config.Entrypoint, args...), Dir: "/"}
		cmd.Env, cmd.SysProcAttr = []string{"AWS_EC2_METADATA_DISABLED=true"}, confinedTo(root, uid, gid)
		output, err := cmd.CombinedOutput()
		return fmt.Sprintf("%s(%v)", output, err)
	}
	if got := inside("version"); !strings.HasPrefix(got, "poolwright "+tag) {
		t.Errorf("version printed %s", got)
	}
	if got := inside(config.Cmd...); !strings.Contains(got, "there is no kubeconfig, and this is not a pod") {
		t.Errorf("the image's own command printed %s", got)
	}
}

// confinedTo needs a user namespace unless the test runs as root.
func confinedTo(root string, uid, gid uint32) *syscall.SysProcAttr {
	confined := &syscall.SysProcAttr{Chroot: root, Credential: &syscall.Credential{Uid: uid, Gid: gid}}
	if os.Geteuid() != 0 {
		confined.Cloneflags, confined.Credential.NoSetGroups = syscall.CLONE_NEWUSER, true
		confined.UidMappings = []syscall.SysProcIDMap{{ContainerID: int(uid), HostID: os.Geteuid(), Size: 1}}
		confined.GidMappings = []syscall.SysProcIDMap{{ContainerID: int(gid), HostID: os.Getegid(), Size: 1}}
	}
	return confined
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
