package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

const gzipMagic = "\x1f\x8b"

// openBackup opens a file, or standard input for "-", so that it can be read twice.
func openBackup(ctx context.Context, path string) (backup *os.File, err error) {
	backup = os.Stdin
	if path != "-" {
		backup, err = os.Open(path)
		if err != nil {
			return nil, err
		}
	}
	if info, err := backup.Stat(); err != nil || !info.Mode().IsRegular() {
		backup, err = spool(ctx, backup)
		if err != nil {
			return nil, fmt.Errorf("copy %s to a temporary file: %w", path, err)
		}
	}
	start := make([]byte, len(gzipMagic))
	if _, err := backup.ReadAt(start, 0); err == nil && string(start) == gzipMagic {
		return nil, errors.Join(fmt.Errorf("%s is compressed: pipe it through gunzip, and give - as the file", path), backup.Close())
	}
	return backup, nil
}

// spool moves a pipe's content to a file without a name, so that no ending leaves a copy of the messages behind.
func spool(ctx context.Context, pipe *os.File) (*os.File, error) {
	defer pipe.Close()
	file, err := os.CreateTemp("", "warren-backup-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	copied := make(chan error, 1)
	go func() { // nothing can cancel the read, which ends with the process
		_, err := io.Copy(file, pipe)
		copied <- err
	}()
	select {
	case err = <-copied:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
