package store

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

// everyKindOfFile returns a killed store's files: a pack, a snapshot, and segments sealed and not.
func everyKindOfFile(t *testing.T) (files map[string][]byte, s *Store) {
	disk := newMemFS()
	s = openStore(t, testDir, smallOptions(disk))
	appendEntries(t, s, 1, 20, 1, 2000)
	snapshotAndCompact(t, s, 12, Extent{2, 0, 1500}, Extent{7, 100, 1000})
	appendEntries(t, s, 21, 23, 1, 1000)
	kinds := map[fileKind]bool{}
	for _, sp := range s.layout.all() {
		kinds[sp.file.kind] = true
	}
	if len(kinds) != 3 {
		t.Fatalf("only these kinds of file: %v", kinds)
	}
	return disk.files(), s
}

// syncedBytes returns how much of each file holds synced data.
func syncedBytes(s *Store, files map[string][]byte) map[string]int {
	sizes := map[string]int{}
	for name, data := range files {
		sizes[name] = len(data)
	}
	sizes[s.active.file.name] = int(s.active.sums.size) - markerBytes
	return sizes
}

func wantDamage(t *testing.T, err error, name string) {
	t.Helper()
	if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), filepath.Join(testDir, name)) {
		t.Fatalf("got %v, want damage in %s", err, name)
	}
}

func readOnlyDisk(t *testing.T, files map[string][]byte) *memFS {
	disk := memFSWith(files)
	disk.before = func(op, name string) error {
		t.Errorf("a damaged store saw a %s of %s", op, name)
		return nil
	}
	return disk
}

func TestFlippedBitsAreFound(t *testing.T) {
	files, s := everyKindOfFile(t)
	for name, size := range syncedBytes(s, files) {
		for at := 0; at < size; at++ {
			if at > 50 && at < size-50 && at%97 != 0 {
				continue
			}
			files[name][at] ^= 1 << (at % 8)
			wantDamage(t, check(testDir, readOnlyDisk(t, files)), name)
			if !strings.HasSuffix(name, ".pack") { // Open leaves old bodies to their readers
				_, err := Open(testDir, smallOptions(readOnlyDisk(t, files)))
				wantDamage(t, err, name)
			}
			files[name][at] ^= 1 << (at % 8)
		}
	}
	must(t, check(testDir, readOnlyDisk(t, files)))
}

func TestTruncatedAndMissingFilesAreFound(t *testing.T) {
	files, s := everyKindOfFile(t)
	for name, size := range syncedBytes(s, files) {
		for _, keep := range []int{-1, 0, 5, fileHeaderBytes, size / 2, size - 1} {
			damaged := maps.Clone(files)
			damaged[name] = files[name][:max(keep, 0)]
			if keep < 0 {
				delete(damaged, name)
			}
			_, err := Open(testDir, smallOptions(readOnlyDisk(t, damaged)))
			wantDamage(t, err, name)
			wantDamage(t, check(testDir, readOnlyDisk(t, damaged)), name)
		}
	}
}

func TestDamageFoundByAReadStopsTheStore(t *testing.T) {
	files, old := everyKindOfFile(t)
	pack := old.layout.spans[0].file.name
	files[pack][100] ^= 1
	var reports []error
	options := smallOptions(memFSWith(files))
	options.OnFailure = func(err error) { reports = append(reports, err) }
	s := openStore(t, testDir, options)
	for _, read := range []func(Extent) ([]byte, error){s.Read, s.NewReader().Read} {
		p, err := read(Extent{2, 0, 1500})
		if wantDamage(t, err, pack); p != nil {
			t.Fatal("damaged bytes were returned")
		}
	}
	wantDamage(t, s.StoreLog(entry(24, 1, 1)), pack)
	if len(reports) != 1 {
		t.Fatalf("reports: %v", reports)
	}
}

func TestHalfCreatedFilesAreClearedAway(t *testing.T) {
	files, _ := everyKindOfFile(t)
	leftovers := map[string][]byte{
		manifestTempName: nil, "00000000000000f0.seg": nil, "00000000000000f1.pack": []byte("WR"), "00000000000000f2.snap": nil,
	}
	maps.Copy(files, leftovers)
	files["raft.db"] = []byte("not the store's")
	disk := memFSWith(files)
	appendEntries(t, openStore(t, testDir, smallOptions(disk)), 24, 25, 1, 10)
	after := disk.files()
	for name := range leftovers {
		if _, ok := after[name]; ok {
			t.Errorf("%s is still there", name)
		}
	}
	if !bytes.Equal(after["raft.db"], files["raft.db"]) {
		t.Error("a foreign file was touched")
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	files, _ := everyKindOfFile(t)
	p := files[manifestName][:len(files[manifestName])-4]
	le.PutUint16(p[len(manifestMagic):], formatVersion+1)
	files[manifestName] = le.AppendUint32(p, checksum(p))
	_, err := Open(testDir, smallOptions(readOnlyDisk(t, files)))
	if err == nil || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "newer Warren") {
		t.Fatal(err)
	}
}

// A client's message may hold anything, such as a copy of another node's segment.
func TestATornBatchThatHoldsMarkersIsStillATornTail(t *testing.T) {
	other, old := everyKindOfFile(t)
	disk, random := newMemFS(), rand.New(rand.NewPCG(1, 1))
	s := openStore(t, testDir, smallOptions(disk))
	appendEntries(t, s, 1, 1, 1, 10)
	var torn *memFS
	disk.before = func(op, _ string) error {
		if op == "sync" && torn == nil {
			torn = disk.afterPowerLoss(random, 0.8)
		}
		return nil
	}
	// The copy lands at the offsets that it came from.
	dataAt := s.active.sums.size + batchHeaderBytes + entryHeaderBytes
	must(t, s.StoreLog(&raft.Log{Index: 2, Term: 1, Data: other[old.active.file.name][dataAt:old.active.sums.size]}))
	recoverImage(t, crashImage{torn, "torn"}, model{log: []*raft.Log{entry(1, 1, 10)}})
}
