package dev

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	restartDelay = 10 * time.Second // long enough to watch the others take over
	killDelay    = 30 * time.Second // after SIGTERM
)

// process is one node.
type process struct {
	name    string
	binary  string
	args    []string
	console *console
	pid     atomic.Int64
}

// supervise keeps the node running until ctx ends. An exit before ready is
// closed is an error instead.
func (p *process) supervise(ctx context.Context, ready <-chan struct{}) error {
	for again := false; ; again = true {
		outcome := p.run(ctx, again)
		if ctx.Err() != nil {
			return nil
		}
		select {
		case <-ready:
		default:
			return fmt.Errorf("%s did not start (%s)", p.name, outcome)
		}
		p.say(fmt.Sprintf("stopped (%s); it starts again in %v\n", outcome, restartDelay))
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(restartDelay):
		}
	}
}

func (p *process) run(ctx context.Context, again bool) (outcome string) {
	child := exec.CommandContext(ctx, p.binary, p.args...)
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	child.WaitDelay = killDelay
	child.SysProcAttr = childAttributes()
	output := &lineWriter{emit: p.say}
	child.Stdout, child.Stderr = output, output
	if err := child.Start(); err != nil {
		return err.Error()
	}
	p.pid.Store(int64(child.Process.Pid))
	if again {
		p.say(fmt.Sprintf("started again as process %d\n", child.Process.Pid))
	}
	if err := child.Wait(); err != nil {
		return err.Error()
	}
	return child.ProcessState.String()
}

func (p *process) say(line string) { p.console.print(p.name + " | " + line) }

// console keeps the nodes' lines whole.
type console struct {
	mu  sync.Mutex
	out io.Writer
}

func (c *console) print(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fmt.Fprint(c.out, text)
}

// lineWriter emits each complete line.
type lineWriter struct {
	emit    func(line string)
	pending []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	w.pending = append(w.pending, data...)
	end := bytes.LastIndexByte(w.pending, '\n') + 1
	for line := range bytes.Lines(w.pending[:end]) {
		w.emit(string(line))
	}
	w.pending = w.pending[end:]
	return len(data), nil
}
