package testcluster

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

var crashReport = regexp.MustCompile(`(?m)WARNING: DATA RACE|^panic: |^fatal error: `)

// Process is one run of warren. A race report or a panic in its output fails the test.
type Process struct {
	t      testing.TB
	name   string
	cmd    *exec.Cmd
	output output
	exited chan struct{}
}

// Run starts warren with any arguments. It sees none of the test's variables.
func Run(t testing.TB, args ...string) *Process {
	t.Helper()
	return RunIn(t, "", nil, args...)
}

// RunIn is Run in a working folder, with variables given as NAME=value.
func RunIn(t testing.TB, dir string, env []string, args ...string) *Process {
	t.Helper()
	cmd := exec.Command(Binary(t), args...)
	cmd.Dir = dir
	return start(t, "warren", cmd, env)
}

// RunBinary is Run for any build of warren, with a text as its standard input.
// The empty path stands for the one built from this source.
func RunBinary(t testing.TB, path, input string, args ...string) *Process {
	t.Helper()
	if path == "" {
		path = Binary(t)
	}
	cmd := exec.Command(path, args...)
	cmd.Stdin = strings.NewReader(input)
	return start(t, "warren", cmd, nil)
}

func start(t testing.TB, name string, cmd *exec.Cmd, env []string) *Process {
	t.Helper()
	p := &Process{t: t, name: name, cmd: cmd, exited: make(chan struct{})}
	p.cmd.Env = append([]string{"GORACE=atexit_sleep_ms=0"}, env...)
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	p.cmd.SysProcAttr = childAttributes()
	p.cmd.WaitDelay = Patience
	started := make(chan error)
	go func() {
		defer close(p.exited)
		runtime.LockOSThread() // the child dies with the thread that started it
		defer runtime.UnlockOSThread()
		forking.Lock()
		err := p.cmd.Start()
		forking.Unlock()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // Wait reports the status
		}
	}()
	if err := <-started; err != nil {
		t.Fatalf("start %s: %v", name, err)
	}
	t.Cleanup(p.cleanUp)
	return p
}

func (p *Process) cleanUp() {
	fate := "still running"
	if p.Exited() {
		fate = p.cmd.ProcessState.String()
	}
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.exited
	if report := crashReport.FindString(p.Log()); report != "" {
		p.t.Errorf("the log of %s has %q", p.name, report)
	}
	if p.t.Failed() {
		p.t.Logf("log of %s (process %d, %s):\n%s", p.name, p.PID(), fate, p.Log())
	}
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log is all that the process has written to standard output and error.
func (p *Process) Log() string { return p.output.String() }

// AwaitLog waits until the log has the text.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	Eventually(p.t, p.name+" logs "+text, func() error {
		exited := p.Exited()
		if strings.Contains(p.Log(), text) {
			return nil
		}
		if exited {
			p.t.Fatalf("%s exited without logging %q", p.name, text)
		}
		return errors.New("it has not")
	})
}

// Exited tells whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Signal fails the test if the process has ended.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("send %q to %s: %v", signal, p.name, err)
	}
}

// Wait returns the exit status, which is -1 after death by a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s did not exit", p.name)
	}
	return p.cmd.ProcessState.ExitCode()
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
