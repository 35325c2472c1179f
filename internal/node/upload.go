package node

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"

	"github.com/warren-broker/warren/cluster"
	"github.com/warren-broker/warren/internal/manage/restore"
)

// uploadedBackup is a backup in a file without a name, so that no ending leaves a copy of the messages behind.
type uploadedBackup struct {
	*cluster.BackupContents
	io.Closer
}

// receiveBackup keeps an upload on the data folder's volume, and never takes it down to the disk alarm.
func (n *node) receiveBackup(upload io.Reader) (restore.Backup, error) {
	status := n.alarms.Status()
	roomBytes := max(status.DiskFreeBytes-status.DiskFreeLimitBytes, 0) / 2 // its messages need as much again
	file, err := os.CreateTemp(n.settings.DataDir, "upload-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	sizeBytes, err := io.Copy(file, io.LimitReader(upload, roomBytes+1))
	if err == nil && sizeBytes > roomBytes {
		err = fmt.Errorf("it is larger than the %s that this node has room for", humanize.IBytes(uint64(roomBytes)))
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	contents, err := cluster.OpenBackup(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return uploadedBackup{contents, file}, nil
}
