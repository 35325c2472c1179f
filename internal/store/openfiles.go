package store

import (
	"sync"
	"sync/atomic"
)

// Past either limit, the files that went unused for longest are closed.
const (
	maxOpenFiles  = 128
	maxIndexBytes = 24 << 20
)

// openFiles bounds the descriptors and the indexes held for sealed files.
type openFiles struct {
	clock  atomic.Uint64 // advances whenever a file is opened
	closed atomic.Bool

	mu         sync.Mutex
	indexBytes map[*file]int
	totalBytes int
}

func (o *openFiles) add(f *file, indexBytes int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed.Load() {
		f.unload()
		return
	}
	for len(o.indexBytes) >= maxOpenFiles || len(o.indexBytes) > 1 && o.totalBytes+indexBytes > maxIndexBytes {
		var oldest *file
		for other := range o.indexBytes {
			if oldest == nil || other.lastUsed.Load() < oldest.lastUsed.Load() {
				oldest = other
			}
		}
		o.evict(oldest)
	}
	if o.indexBytes == nil {
		o.indexBytes = map[*file]int{}
	}
	o.indexBytes[f] = indexBytes
	o.totalBytes += indexBytes
	f.lastUsed.Store(o.clock.Add(1))
}

func (o *openFiles) evict(f *file) {
	o.totalBytes -= o.indexBytes[f]
	delete(o.indexBytes, f)
	f.unload()
}

// forget closes a file that is about to be deleted, and keeps it from being opened again.
func (o *openFiles) forget(f *file) {
	f.loading.Lock()
	defer f.loading.Unlock()
	f.deleted.Store(true)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.evict(f)
}

func (o *openFiles) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed.Store(true)
	for f := range o.indexBytes {
		o.evict(f)
	}
}
