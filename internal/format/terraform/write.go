package terraform

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/moby/sys/atomicwriter"

	"github.com/poolwright/poolwright/internal/backend"
	"github.com/poolwright/poolwright/internal/bootstrap"
)

// manifestName is the file that tells what was rendered into a folder. A "generated" header would not
// do, since user data files must stay byte for byte as they are.
const manifestName = ".poolwright-rendered.json"

// manifest holds a digest for each file's name.
type manifest map[string]string

// Write puts files in a folder. It writes none if that would replace a file
// which it did not write, or which has been edited since.
func Write(dir string, files []File) error {
	earlier, err := readManifest(dir)
	if err != nil {
		return err
	}
	written := manifest{}
	var errs []error
	for _, file := range files {
		written[file.Name] = digest(file.Content.Reveal())
		errs = append(errs, earlier.checkReplaceable(dir, file))
	}
	for _, name := range slices.Sorted(maps.Keys(earlier)) {
		// Deleting a stale file would make Terraform destroy its pool, and keeping it might leave it without
		// its provider.
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil && written[name] == "" {
			errs = append(errs,
				fmt.Errorf("%s is from an earlier render, and not part of this one; "+
					"render all its pools together, move it away, or choose another --dir", filepath.Join(dir, name)))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	text, err := json.MarshalIndent(written, "", "  ")
	if err != nil {
		return err
	}
	manifestFile := File{Name: manifestName, Content: bootstrap.Redact(append(text, '\n')), Private: true}
	for _, file := range append(slices.Clone(files), manifestFile) {
		if err := replace(dir, file); err != nil {
			return fmt.Errorf("%w; choose another --dir", err)
		}
	}
	return nil
}

func digest(content []byte) string { return backend.Digest(string(content)) }

func readManifest(dir string) (manifest, error) {
	var earlier manifest
	path := filepath.Join(dir, manifestName)
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return manifest{}, nil
	case err != nil:
		return nil, fmt.Errorf("%w; choose another --dir", err)
	case json.Unmarshal(text, &earlier) != nil:
		return nil, fmt.Errorf("%s is not as render wrote it; move it away, or choose another --dir", path)
	}
	return earlier, nil
}

func (l manifest) checkReplaceable(dir string, file File) error {
	path := filepath.Join(dir, file.Name)
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && info.Mode().IsRegular() {
		old, err := os.ReadFile(path)
		if err == nil && (bytes.Equal(old, file.Content.Reveal()) || digest(old) == l[file.Name]) {
			return nil
		}
	}
	return fmt.Errorf("%s exists, and is not as render wrote it; move it away, or choose another --dir", path)
}

// replace goes through a new file, so that none is ever half written, and a
// secret is never readable by others.
func replace(dir string, file File) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	mode := os.FileMode(0o644)
	if file.Private {
		mode = 0o600
	}
	return atomicwriter.WriteFile(filepath.Join(dir, file.Name), file.Content.Reveal(), mode)
}
