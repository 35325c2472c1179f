package cluster

import (
	"io"
	"math"

	"github.com/warren-broker/warren/fsm"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/store"
)

// BackupContents is the state in a backup, with its messages.
type BackupContents struct {
	fsm.Contents
	streamBodies
	machine *fsm.Machine
}

// OpenBackup verifies a whole backup. The file must stay open while its contents are used.
func OpenBackup(file io.ReaderAt) (*BackupContents, error) {
	whole := func() io.Reader { return io.NewSectionReader(file, 0, math.MaxInt64) }
	if err := store.VerifySnapshot(whole()); err != nil {
		return nil, err
	}
	bodies, err := store.OpenStreamBodies(file)
	if err != nil {
		return nil, err
	}
	state, err := store.ReadSnapshotState(whole())
	if err != nil {
		return nil, err
	}
	machine, err := fsm.Restore(state, streamBodies{bodies})
	if err != nil {
		return nil, err
	}
	return &BackupContents{Contents: machine.Contents(), streamBodies: streamBodies{bodies}, machine: machine}, nil
}

// View reads the state.
func (b *BackupContents) View() command.View { return b.machine.View() }

type streamBodies struct{ stream *store.StreamBodies }

// Read returns the bytes of a message, or of a page of a queue.
func (b streamBodies) Read(extent command.Extent) ([]byte, error) {
	return b.stream.Read(store.Extent(extent))
}
