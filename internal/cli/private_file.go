package cli

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
)

// writePrivateFile replaces a file with one that only its owner may read, once that is whole.
// Writing into the old file would keep its mode, and show the secrets to whoever has it open.
func writePrivateFile(path string, write func(io.Writer) error) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	partial, err := os.CreateTemp(dir.Name(), ".warren-*")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	if err := cmp.Or(write(partial), partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if err := os.Rename(partial.Name(), path); err != nil {
		return err
	}
	return dir.Sync()
}
