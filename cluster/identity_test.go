package cluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

func openFolder(t *testing.T) *folder {
	t.Helper()
	f, err := inspectFolder(systemDisk{}, t.TempDir())
	must(t, err)
	must(t, errors.Join(os.Mkdir(f.logDir(), 0o700), os.WriteFile(filepath.Join(f.logDir(), "manifest"), nil, 0o600), f.open()))
	return f
}

func TestAVoteIsSavedWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	f := openFolder(t)
	b := &voteStore{process: &process{folder: f}}
	must(t, errors.Join(b.SetUint64([]byte(voteTermKey), 4), b.Set([]byte(votedForKey), []byte("a"))))
	must(t, errors.Join(b.SetUint64([]byte(termKey), 5), b.SetUint64([]byte(voteTermKey), 5), f.close()))

	f, err := inspectFolder(systemDisk{}, f.dir)
	must(t, err)
	defer f.close()
	b = &voteStore{process: &process{folder: f}}
	term, _ := b.GetUint64([]byte(termKey))
	voteTerm, _ := b.GetUint64([]byte(voteTermKey))
	if votedFor, _ := b.Get([]byte(votedForKey)); term != 5 || voteTerm != 4 || string(votedFor) != "a" {
		t.Fatalf("in term %d, the node has voted for %q in term %d", term, votedFor, voteTerm)
	}
}

func TestAFlippedBitNeverChangesTheIdentity(t *testing.T) {
	t.Parallel()
	f := openFolder(t)
	// Only the newer of bbolt's two root pages leads to this vote.
	must(t, f.update(func(i *identity) { i.Cluster, i.Term, i.VoteTerm, i.VotedFor = "CLUSTER", 7, 7, "a" }))
	must(t, f.close())
	whole, err := os.ReadFile(f.votesPath())
	must(t, err)
	// The race detector's pointer checks end the process when bbolt follows a damaged page.
	info, _ := debug.ReadBuildInfo()
	recordOnly := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	found := 0
	for at := range whole {
		inRecord := bytes.Contains(whole[max(at-128, 0):at], []byte(`{"Format"`))
		if whole[at] == 0 && at%os.Getpagesize() >= 64 || recordOnly && !inRecord {
			continue
		}
		spoiled := slices.Clone(whole)
		spoiled[at] ^= 1 << (at % 8)
		// A new file each time, because bbolt keeps its lock on one that made it panic.
		must(t, errors.Join(os.Remove(f.votesPath()), os.WriteFile(f.votesPath(), spoiled, 0o600)))
		read := &folder{disk: systemDisk{}, dir: f.dir}
		switch err := read.readIdentity(); {
		case err != nil && strings.Contains(err.Error(), "is damaged: node.db"):
			found++
		case err != nil || !reflect.DeepEqual(read.identity(), f.identity()):
			t.Fatalf("a flip in byte %d gave %+v, %v", at, read.self.Load(), err)
		}
	}
	if found == 0 {
		t.Fatal("no flip was found")
	}
}

// bbolt leaves older records in its free pages, at the same place in each.
func TestADamagedOffsetNeverFindsAnOlderVote(t *testing.T) {
	t.Parallel()
	f, pageSize := openFolder(t), os.Getpagesize()
	for term := range uint64(4) {
		must(t, f.update(func(i *identity) { i.Term, i.VoteTerm = term+2, term+2 }))
		whole, err := os.ReadFile(f.votesPath())
		must(t, err)
		pages := min(len(whole)/pageSize, 6)
		for page := 2; page < pages; page++ {
			for other := page + 1; other < pages; other++ {
				spoiled := slices.Clone(whole)
				firstOffset := spoiled[page*pageSize+20:]
				binary.NativeEndian.PutUint32(firstOffset, binary.NativeEndian.Uint32(firstOffset)+uint32((other-page)*pageSize))
				path := filepath.Join(t.TempDir(), votesName)
				must(t, os.WriteFile(path, spoiled, 0o600))
				var read identity
				record, err := systemDisk{}.ReadRecord(path)
				if err == nil && read.decode(record) == nil && read.VoteTerm != term+2 {
					t.Fatalf("page %d led to the vote of term %d in page %d, after that of term %d", page, read.VoteTerm, other, term+2)
				}
			}
		}
	}
}

// bbolt keeps a small record inside its bucket's entry, a larger one in a page, and the largest in several.
func TestARecordOfAnySizeIsReadBack(t *testing.T) {
	t.Parallel()
	path, pageSize := filepath.Join(t.TempDir(), votesName), os.Getpagesize()
	for i, size := range []int{1, pageSize / 5, pageSize / 3, pageSize - 40, pageSize, 9 * pageSize, 9 * pageSize, 2 * pageSize, 200, 200} {
		// The filler looks like the header of a leaf page.
		record := append(bytes.Repeat([]byte{2, 0}, size/2), byte(i))
		file, err := systemDisk{}.OpenRecord(path)
		must(t, err)
		must(t, errors.Join(file.Replace(record), file.Close()))
		read, err := systemDisk{}.ReadRecord(path)
		if err != nil || !bytes.Equal(read, record) {
			t.Fatalf("a record of %d bytes gave %d, and %v", len(record), len(read), err)
		}
	}
}
