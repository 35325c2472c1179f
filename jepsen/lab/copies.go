package lab

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
)

// CopyFolder copies a stopped node's data folder file by file. Once the node
// is stopped again, putBack replaces the folder with the copy.
func (n *Node) CopyFolder() (putBack func() error, err error) {
	saved := filepath.Join(scratch, n.Name+".copy")
	putBack = func() error {
		return errors.Join(os.RemoveAll(n.dataDir()), run("mv", saved, n.dataDir()), n.Sync())
	}
	return putBack, run("cp", "--archive", n.dataDir(), saved)
}

// CopyVolume is CopyFolder for the whole disk, which leaves no trace in the files.
func (n *Node) CopyVolume() (putBack func() error, err error) {
	saved := n.image() + ".copy"
	putBack = func() error {
		// Through the same file, since its loop device may outlive the mount for a moment.
		return n.unmounted(func() error {
			return errors.Join(run("cp", "--sparse=always", saved, n.image()), os.Remove(saved))
		})
	}
	return putBack, n.unmounted(func() error { return run("cp", "--sparse=always", n.image(), saved) })
}

// Backup asks any member for one.
func (c *Cluster) Backup(ctx context.Context) ([]byte, error) {
	return c.Any().request(ctx, http.MethodGet, "/api/cluster/backup", "")
}

// Restore destroys all of the cluster's data, and starts it again from a backup. It does not wait for the nodes.
func (c *Cluster) Restore(backup []byte) error {
	members := c.Members()
	Stop(members...)
	var err error
	for _, n := range members {
		err = errors.Join(err, n.Wipe())
	}
	first := members[0]
	err = errors.Join(err, feed(string(backup), c.lab.config.Binary, "restore", "-", "--data-dir", first.dataDir()))
	for _, n := range members {
		err = errors.Join(err, n.Resume())
	}
	return err
}
