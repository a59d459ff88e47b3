package main

import (
	"archive/tar"
	"bytes"
	"debug/buildinfo"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"

	oci "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// user is the one that deploy/controller/deployment.yaml runs as.
const user = "65532:65532"

// newIndex has an image for each program. The same programs always give the same digest.
func newIndex(programs []string, licenseFile string) (oci.ImageIndex, error) {
	license, err := os.ReadFile(licenseFile)
	if err != nil {
		return nil, err
	}
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, program := range programs {
		image, platform, err := newImage(program, license)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", program, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: oci.Descriptor{Platform: platform}})
	}
	return index, nil
}

func newImage(path string, license []byte) (oci.Image, *oci.Platform, error) {
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	info, err := buildinfo.Read(bytes.NewReader(program))
	if err != nil {
		return nil, nil, err
	}
	built := map[string]string{}
	for _, setting := range info.Settings {
		built[setting.Key] = setting.Value
	}
	if built["GOOS"] != "linux" || built["CGO_ENABLED"] != "0" {
		return nil, nil, errors.New("it would not run in an image that holds nothing else; build it with GOOS=linux release/build")
	}
	files, err := pack([]entry{
		{"LICENSE", tar.TypeReg, 0o644, license},
		{"etc/", tar.TypeDir, 0o755, nil},
		{"etc/ssl/", tar.TypeDir, 0o755, nil},
		{"etc/ssl/certs/", tar.TypeDir, 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", tar.TypeReg, 0o644, rootCertificates()},
		{"poolwright", tar.TypeReg, 0o755, program},
	})
	if err != nil {
		return nil, nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, nil, err
	}
	config := &oci.ConfigFile{OS: "linux", Architecture: built["GOARCH"], RootFS: oci.RootFS{Type: "layers"}, Config: oci.Config{
		User: user, Entrypoint: []string{"/poolwright"}, Cmd: []string{"controller"},
		Labels: map[string]string{
			"org.opencontainers.image.source": "https://" + info.Main.Path, "org.opencontainers.image.version": info.Main.Version,
		},
	}}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), config)
	if err == nil {
		image, err = mutate.AppendLayers(image, layer)
	}
	return image, config.Platform(), err
}

// rootCertificates are Mozilla's, as of the version in go.mod. It leaves out those with a constraint, which PEM cannot hold.
func rootCertificates() (all []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			all = append(all, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return all
}

// entry is a file or a folder, with no date and owned by root.
type entry struct {
	path    string
	kind    byte
	mode    int64
	content []byte
}

func pack(entries []entry) ([]byte, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, e := range entries {
		if err := w.WriteHeader(&tar.Header{Name: e.path, Typeflag: e.kind, Mode: e.mode, Size: int64(len(e.content))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(e.content); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return archive.Bytes(), err
}
