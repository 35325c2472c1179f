//go:build interop

package interop

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// python is the interpreter that Debian's packages install for.
const python = "/usr/bin/python3"

func TestMain(m *testing.M) { testcluster.Main(m) }

// program is a client's process, run in the folder clients.
type program struct {
	t          *testing.T
	cmd        *exec.Cmd
	outputFile string
	exited     chan struct{}
}

// start gives the program a node's URL in AMQP_URL.
func start(t *testing.T, url string, argv ...string) *program {
	t.Helper()
	p := &program{t: t, outputFile: filepath.Join(t.TempDir(), "output"), exited: make(chan struct{})}
	output, err := os.Create(p.outputFile)
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	ctx, kill := context.WithCancel(context.Background())
	p.cmd = exec.CommandContext(ctx, argv[0], argv[1:]...)
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = "clients", output, output
	p.cmd.Env = append(os.Environ(), "AMQP_URL="+url, "PYTHONDONTWRITEBYTECODE=1", "PYTHONUNBUFFERED=1")
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // a Celery worker has children
	p.cmd.Cancel = func() error { return syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) }
	if err := p.cmd.Start(); err != nil {
		kill()
		t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // wait reports the status
	}()
	t.Cleanup(func() {
		kill()
		<-p.exited
		if t.Failed() {
			t.Logf("output of %q:\n%.10000s", argv, p.output())
		}
	})
	return p
}

func (p *program) output() string {
	text, err := os.ReadFile(p.outputFile)
	if err != nil {
		p.t.Fatal(err)
	}
	return string(text)
}

// startPatience leaves room for RabbitMQ, which is slow to start on a busy machine.
const startPatience = 5 * time.Minute

func (p *program) awaitOutput(text string) {
	p.t.Helper()
	for deadline := time.After(startPatience); !strings.Contains(p.output(), text); {
		select {
		case <-p.exited:
			p.t.Fatalf("%s exited before it printed %q", p.cmd.Path, text)
		case <-deadline:
			p.t.Fatalf("%s did not print %q", p.cmd.Path, text)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// wait returns the output of a program that must end with the given status.
func (p *program) wait(status int) string {
	p.t.Helper()
	testcluster.Receive(p.t, p.cmd.Path+" to exit", p.exited)
	if got := p.cmd.ProcessState.ExitCode(); got != status {
		p.t.Fatalf("%q exited with status %d, not %d", p.cmd.Args, got, status)
	}
	return p.output()
}
