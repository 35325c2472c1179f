package server

import (
	"bytes"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const patience = time.Minute

// The test binary doubles as warren, so the tests need no build step.
const asWarren = "RUN_AS_WARREN=1"

func TestMain(m *testing.M) {
	if slices.Contains(os.Environ(), asWarren) {
		os.Exit(Main())
	}
	syscall.Umask(0) // so that a file is private only if warren makes it so
	os.Exit(m.Run())
}

// process is a running warren.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	exited chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

func start(t *testing.T, args ...string) *process {
	t.Helper()
	p := &process{t: t, cmd: exec.Command(must(os.Executable()), args...), exited: make(chan struct{})}
	p.cmd.Env = []string{asWarren, "GORACE=atexit_sleep_ms=0"}
	p.cmd.Stdout, p.cmd.Stderr = p, p
	check(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // exitCode reports it
		close(p.exited)
	}()
	t.Cleanup(func() {
		_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have exited
		select {
		case <-p.exited:
		case <-time.After(patience):
			_ = p.cmd.Process.Kill()
			t.Error("warren did not stop")
		}
		if t.Failed() || strings.Contains(p.log(), "DATA RACE") {
			t.Errorf("warren %s:\n%s", strings.Join(args, " "), p.log())
		}
	})
	return p
}

// serve starts a lone node on ports that the kernel picks.
func serve(t *testing.T, dataDir string, args ...string) *process {
	t.Helper()
	return start(t, append([]string{"serve", "--data-dir", dataDir, "--disk-free-limit", "1MiB",
		"--amqp-addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0", "--metrics-addr", "127.0.0.1:0"}, args...)...)
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

func (p *process) log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// await returns the pattern's last group, once the output has it.
func (p *process) await(pattern string) string {
	p.t.Helper()
	var match []string
	eventually(p.t, "the output has "+pattern, func() bool {
		select {
		case <-p.exited:
			p.t.Fatalf("warren exited while the test waited for %s", pattern)
		default:
		}
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.log())
		return match != nil
	})
	return match[len(match)-1]
}

func (p *process) addr(listener string) string {
	p.t.Helper()
	return p.await(`msg=started.* ` + listener + `=(\S+)`)
}

func (p *process) exitCode() int {
	p.t.Helper()
	receive(p.t, p.exited)
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) stop(signal os.Signal) {
	p.t.Helper()
	check(p.t, p.cmd.Process.Signal(signal))
	if code := p.exitCode(); code != 0 {
		p.t.Fatalf("exit status %d after %v", code, signal)
	}
}

func (p *process) awaitReady() {
	p.t.Helper()
	eventually(p.t, "the node is ready", func() bool { return status(p.addr("metrics"), "/readyz") == http.StatusOK })
}

func status(addr, path string) int {
	response, err := (&http.Client{Timeout: patience}).Get("http://" + addr + path)
	if err != nil {
		return 0
	}
	response.Body.Close()
	return response.StatusCode
}

func dial(t *testing.T, url string) *amqp.Connection {
	t.Helper()
	conn, err := amqp.Dial(url)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// send returns once the message is confirmed.
func send(t *testing.T, conn *amqp.Connection, body string) {
	t.Helper()
	channel, err := conn.Channel()
	check(t, err)
	_, err = channel.QueueDeclare("kept", true, false, false, false, nil)
	check(t, err)
	check(t, channel.Confirm(false))
	confirms := channel.NotifyPublish(make(chan amqp.Confirmation, 1))
	check(t, channel.Publish("", "kept", true, false, amqp.Publishing{Body: []byte(body)}))
	if !receive(t, confirms).Ack {
		t.Fatal("the message was not confirmed")
	}
}

func expectMessage(t *testing.T, conn *amqp.Connection, body string) {
	t.Helper()
	channel, err := conn.Channel()
	check(t, err)
	if message, _, err := channel.Get("kept", true); string(message.Body) != body {
		t.Fatalf("got %q, %v; want %q", message.Body, err, body)
	}
}

// expectPrivate checks that only their owner can read what is in dir, whatever the mode of dir itself.
func expectPrivate(t *testing.T, dir string) {
	t.Helper()
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && path != dir && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatalf("gave up waiting for a %T", value)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
