package api

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/warren-broker/warren/internal/command"
)

// backupStallTimeout drops a client that stops reading: its backup keeps disk space from being freed.
const backupStallTimeout = time.Minute

func (r *request) sendBackup() error {
	ctx, cancel := context.WithTimeout(r.http.Context(), operationTimeout)
	defer cancel()
	backup, sizeBytes, err := r.Operator.Backup(ctx)
	if err != nil {
		return err
	}
	defer backup.Close()
	r.w.Header().Set("Content-Type", "application/octet-stream")
	r.w.Header().Set("Content-Disposition", `attachment; filename="warren.backup"`)
	r.w.Header().Set("Content-Length", strconv.FormatInt(sizeBytes, 10))
	if r.http.Method == http.MethodHead {
		return nil
	}
	r.noteAct(command.Act{Action: "backup.take"})
	// After a failure the answer is shorter than its length, which every client notices.
	if _, err := io.Copy(steadyWriter{r.w}, backup); err != nil {
		r.Logger.Warn("a backup was cut short", "user", r.user.Name, "error", err)
	} else {
		r.Logger.Info("sent a backup", "user", r.user.Name, "bytes", sizeBytes)
	}
	return nil
}

// steadyWriter lets an answer take any time, as long as it keeps moving.
type steadyWriter struct{ w http.ResponseWriter }

func (s steadyWriter) Write(p []byte) (int, error) {
	if err := http.NewResponseController(s.w).SetWriteDeadline(time.Now().Add(backupStallTimeout)); err != nil {
		return 0, err
	}
	return s.w.Write(p)
}
