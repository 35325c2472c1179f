package server

import (
	"bytes"
	"compress/gzip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestABackupIsRestoredFromAPipe(t *testing.T) {
	t.Parallel()
	node := serve(t, t.TempDir())
	node.awaitReady()
	send(t, dial(t, "amqp://"+node.addr("amqp")), "hello")
	file := filepath.Join(t.TempDir(), "backup")
	check(t, os.WriteFile(file, nil, 0o644))
	expectExit(t, 0, "wrote", "backup", file, "--overwrite", "--url", "http://"+node.addr("http"))
	expectPrivate(t, filepath.Dir(file))
	backup := must(os.ReadFile(file))
	var compressed bytes.Buffer
	packer := gzip.NewWriter(&compressed)
	must(packer.Write(backup))
	check(t, packer.Close())

	dir, scratch := t.TempDir(), t.TempDir()
	for _, c := range []struct {
		input []byte
		want  string
	}{{backup[:len(backup)-1], "cut short"}, {compressed.Bytes(), "gunzip"}, {backup, "Restored"}} {
		restore := exec.Command(must(os.Executable()), "restore", "-", "--data-dir", dir)
		restore.Env, restore.Stdin = []string{asWarren, "GORACE=atexit_sleep_ms=0", "TMPDIR=" + scratch}, bytes.NewReader(c.input)
		if out, err := restore.CombinedOutput(); !strings.Contains(string(out), c.want) || (err == nil) != (c.want == "Restored") {
			t.Fatalf("got %q, %v; want %q", out, err, c.want)
		}
	}
	if left := must(os.ReadDir(scratch)); len(left) > 0 {
		t.Errorf("%v was left behind", left)
	}
	expectPrivate(t, dir)
	restored := serve(t, dir)
	restored.awaitReady()
	expectMessage(t, dial(t, "amqp://"+restored.addr("amqp")), "hello")
}

func TestRootLeavesAnotherUsersFolderAlone(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	dir := t.TempDir()
	check(t, os.Chown(dir, 65532, 65532))
	expectExit(t, 1, "belongs to user 65532", "restore", "backup", "--data-dir", dir)
	expectExit(t, 1, "belongs to user 65532", "recover", "--yes", "--data-dir", dir)
}

func TestIdleEndsAtASignal(t *testing.T) {
	t.Parallel()
	idle := start(t, "idle")
	idle.await("no node runs")
	idle.stop(syscall.SIGTERM)
}
