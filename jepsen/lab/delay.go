package lab

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"time"
)

const (
	maxFrameBytes    = 2048
	maxFramesDelayed = 4096 // behind these, the tap's own queue drops frames
)

// Delay holds each frame to or from the node for latency and up to jitter more, until
// undo is called. Not every kernel has netem, so the suite carries the frames between two taps.
func (n *Node) Delay(latency, jitter time.Duration) (undo func() error, err error) {
	nearName, farName, bridge := "a-"+n.Name, "b-"+n.Name, "d-"+n.Name
	near, err := openTap(nearName)
	if err != nil {
		return nil, err
	}
	far, err := openTap(farName)
	if err != nil {
		return nil, errors.Join(err, near.Close())
	}
	go carry(near, far, latency, jitter)
	go carry(far, near, latency, jitter)
	undo = func() error {
		return errors.Join(near.Close(), far.Close(), ip("link set %s master br0\nlink delete %s", n.port(), bridge))
	}
	return undo, ip("link add %[1]s up type bridge\nlink set %[2]s master %[1]s up\nlink set %[3]s master br0 up\nlink set %[4]s master %[1]s",
		bridge, nearName, farName, n.port())
}

// carry runs until from is closed.
func carry(from, to *os.File, latency, jitter time.Duration) {
	type frame struct {
		data []byte
		due  time.Time
	}
	line := make(chan frame, maxFramesDelayed)
	defer close(line)
	go func() {
		for f := range line {
			time.Sleep(time.Until(f.due))
			_, _ = to.Write(f.data) // a wire may lose a frame
		}
	}()
	for buffer := make([]byte, maxFrameBytes); ; {
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		line <- frame{bytes.Clone(buffer[:size]), time.Now().Add(latency + rand.N(jitter+1))}
	}
}
