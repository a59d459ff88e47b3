package main

import (
	"bytes"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// program builds one that does nothing. The real one is run in its image by "make dist-test".
func program(t *testing.T, goos, goarch string) string {
	dir := t.TempDir()
	source, built := filepath.Join(dir, "main.go"), filepath.Join(dir, "program")
	must(0, os.WriteFile(source, []byte("package main\nfunc main() {}\n"), 0o600))(t)
	build := exec.CommandContext(t.Context(), "go", "build", "-o", built, source)
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch), t.Output()
	must(0, build.Run())(t)
	return built
}

func TestTheImageHasEachArchitectureAndNeverVaries(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	reference := strings.TrimPrefix(server.URL, "http://") + "/poolwright:v1"
	programs := []string{program(t, "linux", "amd64"), program(t, "linux", "arm64")}
	first, second := filepath.Join(t.TempDir(), "image.tar"), filepath.Join(t.TempDir(), "image.tar")
	must(0, run(first, reference, "../../LICENSE", programs))(t)
	must(0, run(second, "", "../../LICENSE", programs))(t)
	if !bytes.Equal(must(os.ReadFile(first))(t), must(os.ReadFile(second))(t)) {
		t.Error("the same programs gave two different archives")
	}

	pushed := must(remote.Index(must(name.ParseReference(reference))(t)))(t)
	must(0, validate.Index(pushed))(t)
	var platforms []string
	for _, image := range must(pushed.IndexManifest())(t).Manifests {
		platforms = append(platforms, image.Platform.String())
	}
	if want := []string{"linux/amd64", "linux/arm64"}; !slices.Equal(platforms, want) {
		t.Errorf("the registry has %v, want %v", platforms, want)
	}

	if err := run("", "poolwright", "../../LICENSE", programs); err == nil || !strings.Contains(err.Error(), "REGISTRY/NAME:TAG") {
		t.Errorf("a name with no registry gave %v", err)
	}
}
