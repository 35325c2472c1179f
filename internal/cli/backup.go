package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/store"
)

func backupCommand() *cobra.Command {
	var overwrite bool
	cmd := Command(&cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a live cluster, messages included, to a file",
		Long: `Copy the cluster as it is at one moment, with all that was confirmed before the command began.
The file appears only once it is whole and verified. With - the copy goes to standard output.
It holds messages, password hashes and upstreams' logins, unencrypted.`,
		Example: "  warren backup monday.backup",
		Args:    asInUse, ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
	}, func(c *Call) error {
		path := c.Args[0]
		if path == "-" {
			if isTerminal(c.Stdout) {
				return Usage(errors.New("a backup is not text: name a file, or redirect the output"))
			}
			_, err := c.downloadBackup(c.Stdout)
			return err
		}
		if old, err := os.Lstat(path); err == nil && !old.Mode().IsRegular() {
			return Usage(fmt.Errorf("%s is not a plain file: name one, or - for standard output", path))
		} else if err == nil && !overwrite {
			return Usage(fmt.Errorf("%s exists: name another file, or add --overwrite", path))
		}
		var sizeBytes int64
		err := writePrivateFile(path, func(file io.Writer) (err error) {
			sizeBytes, err = c.downloadBackup(file)
			return err
		})
		if err != nil {
			return err
		}
		return c.Report("wrote %s (%s)", path, humanize.IBytes(uint64(sizeBytes)))
	})
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "replace the file if it exists")
	return cmd
}

func (c *Call) downloadBackup(to io.Writer) (sizeBytes int64, err error) {
	response, err := c.API.Open(c, http.MethodGet, "cluster/backup", nil)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	bar := progressbar.NewOptions64(response.ContentLength,
		progressbar.OptionSetWriter(c.Stderr), progressbar.OptionSetVisibility(isTerminal(c.Stderr)),
		progressbar.OptionShowBytes(true), progressbar.OptionUseIECUnits(true), progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetWidth(24))
	counted := &countingWriter{Writer: to}
	err = store.VerifySnapshot(io.TeeReader(response.Body, io.MultiWriter(counted, bar)))
	_ = bar.Clear() // it is only for show
	// A write's error may be lost in the reading, where the bytes asked for did arrive.
	if err := cmp.Or(counted.err, err); err != nil {
		return 0, fmt.Errorf("the backup failed: %w", err)
	}
	return counted.bytes, nil
}

// countingWriter also keeps its first error.
type countingWriter struct {
	io.Writer
	bytes int64
	err   error
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.bytes, w.err = w.bytes+int64(n), cmp.Or(w.err, err)
	return n, err
}
