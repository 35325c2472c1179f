package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/fsm"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/store"
)

// ReadBackup verifies a whole backup, and describes the cluster in it.
func ReadBackup(backup io.ReadSeeker) (command.ClusterInfo, error) {
	machine, err := verifyBackup(backup)
	if err != nil {
		return command.ClusterInfo{}, err
	}
	return machine.View().Cluster(), nil
}

func verifyBackup(backup io.ReadSeeker) (*fsm.Machine, error) {
	if err := store.VerifySnapshot(backup); err != nil {
		return nil, err
	}
	if _, err := backup.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	state, err := store.ReadSnapshotState(backup)
	if err != nil {
		return nil, err
	}
	return fsm.Restore(state, nil) // only applying reads bodies
}

// Restore makes an empty data folder the only member of a new cluster, which holds
// what the backup does. It writes nothing until it has verified all of the backup.
func Restore(ctx context.Context, dataDir string, backup io.ReadSeeker) (command.ClusterInfo, error) {
	f, err := inspectFolder(systemDisk{}, dataDir)
	if err != nil {
		return command.ClusterInfo{}, err
	}
	defer f.close()
	if _, err := os.Stat(f.logDir()); err == nil || !f.fresh {
		return command.ClusterInfo{}, fmt.Errorf("data folder %s is in use: a backup is restored into an empty one", dataDir)
	}
	backup = interruptible{ctx, backup}
	machine, err := verifyBackup(backup)
	if err == nil {
		_, err = backup.Seek(0, io.SeekStart)
	}
	if err == nil {
		err = f.create()
	}
	if err != nil {
		return command.ClusterInfo{}, err
	}
	if err := f.fill(machine, backup); err != nil {
		return command.ClusterInfo{}, errors.Join(err, os.RemoveAll(f.votesPath()), os.RemoveAll(f.logDir()))
	}
	return machine.View().Cluster(), nil
}

// fill writes the identity last. A node refuses a log that has none.
func (f *folder) fill(machine *fsm.Machine, backup io.Reader) error {
	log, err := store.Open(f.logDir(), store.Options{})
	if err != nil {
		return err
	}
	// The id stands in for the name, which the node tells once it runs.
	self := f.identity()
	members := soleVoter(self.Node, self.Node)
	sink, err := log.Snapshots().Create(raft.SnapshotVersionMax, machine.Index(), machine.Term(), members, machine.Index(), nil)
	if err == nil {
		_, err = io.Copy(sink, backup)
		err = cmp.Or(err, sink.Close())
	}
	if err := errors.Join(err, log.Close()); err != nil {
		return err
	}
	self.Cluster, self.MachineVersion, self.Term = rand.Text(), machine.View().Cluster().MachineVersion, machine.Term()
	return f.writeAnew(self)
}

func soleVoter(id, name string) raft.Configuration {
	return (&plan{Founders: []planMember{{ID: id, Name: name}}}).configuration()
}

// interruptible ends a long copy between two reads.
type interruptible struct {
	ctx context.Context
	io.ReadSeeker
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	return r.ReadSeeker.Read(p)
}
