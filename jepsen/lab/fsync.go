package lab

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"time"
)

// TamperWithSync applies a strace injection, such as "error=EIO", to the syncs of the
// node's current process, if there is one, until undo is called.
func (n *Node) TamperWithSync(injection string) (undo func(), err error) {
	p := n.running()
	if p == nil {
		return func() {}, nil
	}
	pid := strconv.Itoa(p.cmd.Process.Pid)
	strace := exec.Command("strace", "-f", "-qq", "-o", os.DevNull, "-p", pid,
		"-e", "trace=fsync,fdatasync", "-e", "inject=fsync,fdatasync:"+injection)
	var complaint bytes.Buffer
	strace.Stderr = &complaint
	if err := strace.Start(); err != nil {
		return nil, err
	}
	ended := make(chan struct{})
	go func() {
		_ = strace.Wait() // it ends by a signal, or with the node
		close(ended)
	}()
	undo = func() {
		// Asked to end while it delays a call, strace now and then hangs, and the node with it.
		// When it is killed, the kernel lets the node go.
		_ = strace.Process.Kill() // it may have ended
		<-ended
	}
	for !traced(pid) {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-ended:
			select {
			case <-p.exited:
				return undo, nil
			case <-time.After(5 * time.Second):
				return nil, fmt.Errorf("strace could not attach to %s: %s", n, &complaint)
			}
		}
	}
	return undo, nil
}

func traced(pid string) bool {
	status, err := os.ReadFile("/proc/" + pid + "/status")
	return err == nil && !bytes.Contains(status, []byte("TracerPid:\t0\n"))
}
