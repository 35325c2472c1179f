package opstest

import (
	"bytes"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	old := testcluster.Start(t, 3, smallLog...)
	oldID := awaitMembers(t, old.Nodes...).ID
	l := startLoad(t, old.Leader())
	file := filepath.Join(t.TempDir(), "copy")
	expect(t, ask(t, old.Leader(), "backup", file), 0, "wrote")
	expect(t, ask(t, old.Leader(), "backup", file), exitUsage, "--overwrite")
	confirmed := l.awaitProgress()
	expect(t, ask(t, old.Followers()[0], "backup", file, "--overwrite"), 0, "wrote")
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the backup is %v, %v; want it private", info, err)
	}
	l.expectNoDisconnect()
	l.finish(old.Nodes[0])
	old.Kill()
	expect(t, testcluster.Run(t, "restore", file, "--data-dir", old.Nodes[0].DataDir), exitFailed, "is in use")

	c := testcluster.New(t, 3, smallLog...)
	expect(t, testcluster.Run(t, "restore", file, "--data-dir", c.Nodes[1].DataDir), 0, "queues: 2")
	c.Start()
	if awaitMembers(t, c.Nodes...).ID == oldID {
		t.Error("the new cluster has the old one's id")
	}
	expect(t, ask(t, c.Nodes[0], "cluster", "remove", c.Nodes[1].Name), 0, "removed")
	if held := l.expectHeld(c.Nodes[2], confirmed); held >= len(l.confirmed) {
		t.Errorf("the backup has %d messages, and so some from after it", held)
	}
}

func spoiledBackups(t *testing.T) map[string][]byte {
	t.Helper()
	whole, err := os.ReadFile(fixtureBackup)
	must(t, err)
	flipped := func(at int) []byte {
		spoiled := slices.Clone(whole)
		spoiled[at] ^= 1
		return spoiled
	}
	return map[string][]byte{
		"empty": nil, "not a backup": []byte(`{"queues": []}`), "too long": append(slices.Clone(whole), '\n'),
		"cut in the header": whole[:20], "cut in the middle": whole[:len(whole)/2], "cut by a byte": whole[:len(whole)-1],
		"bit in the header": flipped(10), "bit in the state": flipped(100), "bit in the last body": flipped(len(whole) - 5),
	}
}

func TestBadBackupWritesNothing(t *testing.T) {
	t.Parallel()
	for name, spoiled := range spoiledBackups(t) {
		t.Run(name, func(t *testing.T) {
			file, dir := filepath.Join(t.TempDir(), "copy"), filepath.Join(t.TempDir(), "data")
			must(t, os.WriteFile(file, spoiled, 0o600))
			expect(t, testcluster.Run(t, "check", file), exitFailed, "bad snapshot stream")
			expect(t, testcluster.Run(t, "restore", file, "--data-dir", dir), exitFailed, "bad snapshot stream")
			if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("the data folder was made: %v", err)
			}
		})
	}
}

func TestCutDownloadKeepsTheOldBackup(t *testing.T) {
	t.Parallel()
	cut := spoiledBackups(t)["cut in the middle"]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(2*len(cut)))
		_, _ = w.Write(cut)
	}))
	defer server.Close()
	dir := t.TempDir()
	file := filepath.Join(dir, "copy")
	must(t, os.WriteFile(file, []byte("old"), 0o600))
	expect(t, testcluster.Run(t, "backup", file, "--overwrite", "--url", server.URL), exitFailed, "cut short")
	if files := readFiles(t, dir); len(files) != 1 || !bytes.Equal(files["copy"], []byte("old")) {
		t.Errorf("the folder has %d files, and the old backup %d bytes", len(files), len(files["copy"]))
	}
}
