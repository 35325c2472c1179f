package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

type crashImage struct {
	disk  *memFS
	where string
}

// recoverImage opens a crashed disk, and returns the one of the allowed models that it holds.
func recoverImage(t *testing.T, image crashImage, allowed ...model) model {
	t.Helper()
	s, err := Open(testDir, smallOptions(image.disk))
	if err != nil {
		t.Fatalf("%s: %v", image.where, err)
	}
	defer func() {
		must(t, s.Close())
		must(t, check(testDir, image.disk))
	}()
	if sizes, _ := image.disk.Sizes(testDir); len(sizes) != len(s.layout.all())+1 {
		t.Fatalf("%s: stray files among %v", image.where, sizes)
	}
	var differences []error
	for _, m := range allowed {
		err := m.differs(t, s)
		if err == nil {
			return m
		}
		differences = append(differences, err)
	}
	t.Fatalf("%s: %v", image.where, errors.Join(differences...))
	return model{}
}

// Before every change to the disk, the test copies it as a crash would leave it. Each copy must
// open, and hold all of the operation in progress or none of it. Now and then the workload
// goes on from such a copy, so recovery is crashed too.
func TestCrashAtEveryWrite(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			crashAtEveryWrite(t, seed)
		})
	}
}

func crashAtEveryWrite(t *testing.T, seed uint64) {
	w, random := newWorkload(t, seed), rand.New(rand.NewPCG(seed, 1))
	var images []crashImage
	start := func(disk *memFS, allowed ...model) {
		disk.before = func(op, name string) error {
			where := fmt.Sprintf("before %s of %s", op, name)
			images = append(images,
				crashImage{disk.afterPowerLoss(random, 0.1+0.9*random.Float64()), "torn " + where},
				[]crashImage{{disk.afterPowerLoss(random, 0), "power lost " + where}, {disk.afterKill(), "killed " + where}}[random.IntN(2)])
			return nil
		}
		var err error
		w.store, err = Open(testDir, smallOptions(disk))
		must(t, err)
		for _, image := range images {
			recoverImage(t, image, allowed...)
		}
	}
	disk := newMemFS()
	start(disk, w.model)
	for step := range 45 {
		before := w.model
		images = nil
		must(t, w.step())
		must(t, w.model.differs(t, w.store))
		recoverImage(t, crashImage{disk.afterPowerLoss(random, 0), fmt.Sprint("power lost after step ", step)}, w.model)

		resumeAt, after := random.IntN(8*len(images)+1), w.model
		var resume *memFS
		for i, image := range images {
			image.where = fmt.Sprintf("step %d, %s", step, image.where)
			untouched := image.disk.afterKill()
			if found := recoverImage(t, image, after, before); i == resumeAt {
				resume, w.model = untouched, found
			}
		}
		if resume != nil {
			disk, images = resume, nil
			start(disk, w.model, before)
			recoverImage(t, crashImage{disk.afterPowerLoss(random, 0), "power lost after recovery"}, w.model)
		}
	}
}

func TestCrashDuringARunOfSmallAppends(t *testing.T) {
	disk, random := newMemFS(), rand.New(rand.NewPCG(1, 2))
	s := openStore(t, testDir, smallOptions(disk))
	var before, after model
	disk.before = func(op, name string) error {
		recoverImage(t, crashImage{disk.afterPowerLoss(random, 0.7), "before " + op + " of " + name}, before, after)
		return nil
	}
	for index := uint64(1); index <= 4*smallBatchRun; index++ {
		before, after.log = after, append(after.log, entry(index, 1, 250))
		must(t, s.StoreLog(after.log[index-1]))
	}
	disk.before = nil
}

func TestAFailedWriteStopsTheStore(t *testing.T) {
	for failAt := 1; ; failAt++ {
		disk, w := newMemFS(), newWorkload(t, 3)
		options := smallOptions(disk)
		failures, changes := 0, 0
		options.OnFailure = func(error) { failures++ }
		w.store = openStore(t, testDir, options)
		disk.before = func(op, _ string) error {
			changes++
			if changes != failAt {
				return nil
			}
			if op == "sync" {
				disk.dropDirtyPages()
			}
			return syscall.ENOSPC
		}
		var before model
		var err error
		for step := 0; step < 25 && err == nil; step++ {
			before = w.model
			err = w.step()
		}
		if changes < failAt {
			must(t, err)
			return
		}
		if !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), testDir) {
			t.Fatalf("change %d failed, and the operation returned %v", failAt, err)
		}
		_, last := w.store.bounds()
		if w.store.StoreLog(entry(max(last, before.last())+1, w.term, 1)) == nil || w.store.Compact() == nil {
			t.Fatalf("the store works on after change %d failed", failAt)
		}
		_ = w.store.Close()
		if open := disk.count().openFiles; failures != 1 || changes != failAt || open != 0 {
			t.Fatalf("change %d failed: %d reports, %d further changes, %d open files", failAt, failures, changes-failAt, open)
		}
		restarted, where := disk.afterKill(), fmt.Sprint("change ", failAt, " failed")
		found := recoverImage(t, crashImage{restarted, where}, w.model, before)
		recoverImage(t, crashImage{restarted.afterPowerLoss(rand.New(rand.NewPCG(1, 2)), 0), where + ", and power was lost after the restart"}, found)
	}
}

func TestAHungSyncStopsTheStoreButNotItsReaders(t *testing.T) {
	disk, failed, resume := newMemFS(), make(chan error, 1), make(chan struct{})
	var hang atomic.Bool
	disk.before = func(op, _ string) error {
		if op == "sync" && hang.Load() {
			<-resume
		}
		return nil
	}
	s := openStore(t, testDir, Options{FS: disk, SegmentBytes: 1 << 16, CacheBytes: 1, OnFailure: func(err error) { failed <- err }})
	appendEntries(t, s, 1, 3, 1, 100)
	s.options.StallTimeout = 20 * time.Millisecond
	hang.Store(true)
	appended := make(chan error)
	go func() { appended <- s.StoreLog(entry(4, 1, 100)) }()

	if err := <-failed; !strings.Contains(err.Error(), ".seg: the disk has not answered") {
		t.Fatal(err)
	}
	wantBody(t, s.Read, Extent{1, 0, 100}, 1)
	if _, last := s.bounds(); last != 3 || s.Close() == nil {
		t.Fatalf("the log ends at %d, or Close hid the failure", last)
	}
	close(resume)
	if <-appended == nil {
		t.Fatal("the append succeeded after the store had stopped")
	}
}
