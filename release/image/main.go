// Image makes the controller's container image from programs that release/build has built. Like ko, it needs no Docker daemon.
//
//	go run ./release/image [-o FILE] [-push REGISTRY/NAME:TAG] PROGRAM...
package main

import (
	"archive/tar"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	oci "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func main() {
	file := flag.String("o", "", "write the image to this `file`, as an OCI archive")
	push := flag.String("push", "", "push the image to this `reference`, with the credentials of docker login")
	license := flag.String("license", "LICENSE", "the licence's `file`")
	flag.Parse()
	if err := run(*file, *push, *license, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "release/image:", err)
		os.Exit(1)
	}
}

func run(file, reference, license string, programs []string) error {
	if len(programs) == 0 || file+reference == "" {
		return errors.New("give -o FILE or -push REFERENCE, and a Linux program for each architecture")
	}
	index, err := newIndex(programs, license)
	if err == nil && file != "" {
		err = writeArchive(file, index)
	}
	if err == nil && reference != "" {
		err = pushIndex(reference, index)
	}
	return err
}

func pushIndex(reference string, index oci.ImageIndex) error {
	// Otherwise a name with no registry would go to Docker Hub.
	tag, err := name.NewTag(reference, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("%w; write it as REGISTRY/NAME:TAG", err)
	}
	return remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain))
}

func writeArchive(file string, index oci.ImageIndex) error {
	dir, err := os.MkdirTemp("", "poolwright-image-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	folder, err := layout.Write(dir, empty.Index)
	if err == nil {
		err = folder.AppendIndex(index)
	}
	if err != nil {
		return err
	}
	var entries []entry
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, found fs.DirEntry, err error) error {
		if err != nil || found.IsDir() {
			return err
		}
		content, err := fs.ReadFile(os.DirFS(dir), path)
		entries = append(entries, entry{path, tar.TypeReg, 0o644, content})
		return err
	})
	if err != nil {
		return err
	}
	archive, err := pack(entries)
	if err != nil {
		return err
	}
	return os.WriteFile(file, archive, 0o644) //nolint:gosec // It is to be published.
}
