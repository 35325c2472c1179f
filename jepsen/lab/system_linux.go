package lab

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// openTap makes an interface that lasts until the file is closed.
func openTap(name string) (*os.File, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("open /dev/net/tun", err)
	}
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return nil, errors.Join(os.NewSyscallError("make a tap", err), unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), name), nil
}

func allocate(file *os.File, size int64) error {
	for {
		if err := unix.Fallocate(int(file.Fd()), 0, 0, size); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
