package cluster

import (
	"errors"
	"fmt"
	"os"

	"github.com/warren-broker/warren/internal/store"
)

// Check reads all of a stopped node's data folder, and names any damage. It changes nothing.
func Check(dataDir string) error {
	f, err := inspectWhole(dataDir)
	if err != nil {
		return err
	}
	if at := f.identity().DivergedAt; at != 0 {
		err = f.diverged(at)
	}
	return errors.Join(err, f.close())
}

// inspectWhole locks a folder that must be a node's, and verifies all of it.
func inspectWhole(dir string) (*folder, error) {
	f := &folder{disk: systemDisk{}, dir: dir}
	if err := f.takeLock(); err != nil {
		return nil, err
	}
	_, noVotes := os.Stat(f.votesPath())
	_, noLog := os.Stat(f.logDir())
	var err error
	switch {
	case noVotes != nil && noLog != nil:
		err = fmt.Errorf("%s is not the data folder of a node", dir)
	case noVotes != nil:
		err = errors.Join(f.damaged(votesName, "the file is missing"), store.Check(f.logDir()))
	case noLog != nil:
		err = f.readIdentity()
	default:
		err = errors.Join(f.readIdentity(), store.Check(f.logDir()))
	}
	if err != nil {
		_ = f.close()
		return nil, err
	}
	return f, nil
}
