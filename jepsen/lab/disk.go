package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	// DiskFreeLimit is the free space below which the nodes raise their alarm.
	DiskFreeLimit = 32 << 20

	loopMajor         = 7
	ext4Shutdown      = 0x8004587D
	shutdownDropsData = 2 // flush neither the journal nor the data
)

// image has a name that no other lab uses: loop devices are the machine's, and mount may match them by name.
func (n *Node) image() string { return filepath.Join(scratch, n.Name+"-"+n.cluster.lab.id+".img") }

func (n *Node) mountPoint() string { return filepath.Join(scratch, n.Name) }
func (n *Node) dataDir() string    { return filepath.Join(n.mountPoint(), "data") }
func (n *Node) ballast() string    { return filepath.Join(n.mountPoint(), "ballast") }

func (n *Node) makeDisk() error {
	if err := os.Mkdir(n.mountPoint(), 0o700); err != nil {
		return err
	}
	// Inodes of 256 bytes have a time of creation, by which a node knows a copy of its folder.
	err := run("mkfs.ext4", "-q", "-b", "4096", "-m", "0", "-N", "8192", "-I", "256", "-E", "lazy_itable_init=0,lazy_journal_init=0",
		n.image(), strconv.FormatInt(n.cluster.lab.sizes().imageBytes/4096, 10))
	if err != nil {
		return err
	}
	return n.mount()
}

// mount puts off the journal's own commits, so that only a sync saves anything.
func (n *Node) mount() error {
	return run("mount", "-o", "loop,commit=600,errors=remount-ro", n.image(), n.mountPoint())
}

// CutPower drops all that a stopped node has not synced.
func (n *Node) CutPower() error {
	if err := shutDown(n.mountPoint()); err != nil {
		return err
	}
	return n.unmounted(func() error { return nil })
}

// unmounted runs do while a stopped node's disk is not mounted.
func (n *Node) unmounted(do func() error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	// A child that is being started holds copies of the suite's descriptors for a moment.
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	if err := Retry(ctx, func() error { return run("umount", n.mountPoint()) }); err != nil {
		return err
	}
	return errors.Join(do(), n.mount())
}

func shutDown(mountPoint string) error {
	dir, err := openOnLoop(mountPoint)
	if err != nil {
		return err
	}
	defer dir.Close()
	return os.NewSyscallError("shut down the file system", unix.IoctlSetPointerInt(int(dir.Fd()), ext4Shutdown, shutdownDropsData))
}

// openOnLoop guards the shutdown, which would stop whatever file system holds the folder.
func openOnLoop(path string) (*os.File, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	err = unix.Fstat(int(dir.Fd()), &stat)
	if err == nil && unix.Major(uint64(stat.Dev)) != loopMajor { //nolint:unconvert // Dev's type varies by system
		err = fmt.Errorf("%s is not on a loop device", path)
	}
	if err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

// Fill takes all of the disk's free space but for leaveBytes.
func (n *Node) Fill(leaveBytes int64) error {
	ballast, err := os.Create(n.ballast())
	if err != nil {
		return err
	}
	defer ballast.Close()
	// This fails, but keeps all the room that it has found.
	if err := allocate(ballast, n.cluster.lab.sizes().imageBytes); !errors.Is(err, unix.ENOSPC) {
		return fmt.Errorf("fill the disk of %s: got %w, not ENOSPC", n, err)
	}
	info, err := ballast.Stat()
	if err != nil || leaveBytes == 0 {
		return err
	}
	return ballast.Truncate(max(0, info.Size()-leaveBytes))
}

// Unfill undoes Fill, unless a power cut has.
func (n *Node) Unfill() error {
	if err := os.RemoveAll(n.ballast()); err != nil {
		return err
	}
	return n.Sync() // or a later power cut would bring it back
}

// Wipe empties a stopped node's data folder. It then starts as a joiner.
func (n *Node) Wipe() error {
	n.mu.Lock()
	n.founder, n.files = false, nil
	n.mu.Unlock()
	if err := os.RemoveAll(n.dataDir()); err != nil {
		return err
	}
	return n.Sync()
}

// Sync makes the suite's own changes to the disk durable.
func (n *Node) Sync() error { return run("sync", "--file-system", n.mountPoint()) }

// Files lists the paths of a stopped node's files.
func (n *Node) Files() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.listFiles()
}

func (n *Node) listFiles() (paths []string) {
	_ = filepath.WalkDir(n.dataDir(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return nil // the folder may not be there yet
	})
	return paths
}
