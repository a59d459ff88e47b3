package load

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/poolwright/poolwright/internal/textfile"
)

// writeChanged prepares every new file before it replaces any.
func writeChanged(files, edited []*file) error {
	staged := make([]string, len(files))
	defer func() {
		for _, name := range staged {
			if name != "" {
				_ = os.Remove(name) // The error that led here matters more.
			}
		}
	}()
	for i, f := range files {
		if edited[i] != f {
			var err error
			if staged[i], err = stage(f, edited[i].text); err != nil {
				return fmt.Errorf("%s: nothing was written: %w", f.name, err)
			}
		}
	}
	for i, f := range files {
		if staged[i] != "" {
			if err := os.Rename(staged[i], f.realPath); err != nil {
				return fmt.Errorf("%s: %w; run the command again to finish", f.name, err)
			}
			staged[i] = ""
		}
	}
	return nil
}

// stage writes text beside the file. It returns the name of what it created, even on an error.
func stage(f *file, text string) (string, error) {
	info, err := os.Stat(f.realPath)
	if err != nil || !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file; pass the file itself with -f")
	}
	current, err := os.ReadFile(f.realPath)
	if err != nil {
		return "", err
	}
	if string(current) != f.stored {
		return "", errors.New("it has changed since it was read; run the command again")
	}
	encoded, err := textfile.EncodeLike(f.stored, text)
	if err != nil {
		return "", err
	}
	out, err := os.CreateTemp(filepath.Dir(f.realPath), ".poolwright-*.tmp")
	if err != nil {
		return "", err
	}
	_, err = out.WriteString(encoded)
	return out.Name(), errors.Join(err, out.Chmod(info.Mode()), out.Sync(), out.Close())
}
