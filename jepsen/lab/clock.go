package lab

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"time"
)

func (n *Node) clockPath() string { return filepath.Join(scratch, n.Name+".clock") }

func (n *Node) makeClock() error { return n.SetClock(0) }

// Skewable tells whether SetClock has any effect on the node.
func (n *Node) Skewable() bool { return n.skewable }

// SetClock sets how far the node's wall clock is ahead of the machine's.
func (n *Node) SetClock(offset time.Duration) error {
	// The node has the file mapped, so it must never be truncated.
	file, err := os.OpenFile(n.clockPath(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(binary.Write(file, binary.NativeEndian, int64(offset/time.Second)), file.Close())
}
