package cli

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// atTerminal starts a command on a pseudo-terminal, and gives the person's end of it.
func (s shell) atTerminal(line string) (*exec.Cmd, *os.File) {
	person, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(s.t, err)
	s.t.Cleanup(func() { person.Close() })
	check(s.t, unix.IoctlSetPointerInt(int(person.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(person.Fd()), unix.TIOCGPTN)
	check(s.t, err)
	terminal, err := os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(s.t, err)
	defer terminal.Close()
	cmd := s.command(line)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	check(s.t, cmd.Start())
	return cmd, person
}

func TestATerminalIsAskedFirstAndGetsNoControls(t *testing.T) {
	s := newShell(t)
	s.all("declare queue q", "publish '' q a\x1b[2Jb")
	answer := func(line, reply string) error {
		cmd, person := s.atTerminal(line)
		readUntil(t, person, "[y/N] ")
		_, err := person.WriteString(reply)
		check(t, err)
		return cmd.Wait()
	}
	if answer("purge q", "\n") == nil {
		t.Error("a purge that was declined succeeded")
	}
	cmd, person := s.atTerminal("consume q -n 1")
	readUntil(t, person, `a\x1b[2Jb`)
	check(t, cmd.Wait())
	check(t, answer("delete queue q", "Y\n"))
	s.prints("list queues --json", "[]\n")
}

func TestATypedPasswordIsNotShown(t *testing.T) {
	s := newShell(t)
	cmd, person := s.atTerminal("user add ann --tags management")
	var screen string
	for _, prompt := range []string{"New password: ", "Again: "} {
		screen += readUntil(t, person, prompt)
		testcluster.Eventually(t, "the echo to go off", func() error {
			state, err := unix.IoctlGetTermios(int(person.Fd()), unix.TCGETS)
			if err == nil && state.Lflag&unix.ECHO != 0 {
				return os.ErrInvalid
			}
			return err
		})
		_, err := person.WriteString("hunter2\n")
		check(t, err)
	}
	screen += readUntil(t, person, "added")
	if strings.Contains(screen, "hunter2") {
		t.Errorf("the screen shows %q", screen)
	}
	check(t, cmd.Wait())
	s.with("WARREN_USER=ann", "WARREN_PASSWORD=hunter2").ok("vhost list")
}
