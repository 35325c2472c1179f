package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"
)

const (
	manifestName     = "manifest"
	manifestTempName = "manifest.new"
	manifestMagic    = "WRNM"
)

// writeManifest replaces the manifest in one step. The files that it lists are already synced.
func (s *Store) writeManifest(l *layout) error {
	encoded := encodeManifest(l, s.nextFileID.Load())
	disk := s.options.FS
	err := s.write(manifestName, func() error {
		f, err := disk.Create(s.path(manifestTempName))
		if err != nil {
			return err
		}
		err = f.WriteAt([][]byte{encoded}, 0)
		if err == nil {
			err = f.Sync()
		}
		err = errors.Join(err, f.Close())
		if err != nil {
			return err
		}
		// The names of new files must be durable before a manifest that lists them is.
		if err := disk.SyncDir(s.dir); err != nil {
			return err
		}
		if err := disk.Rename(s.path(manifestTempName), s.path(manifestName)); err != nil {
			return err
		}
		return disk.SyncDir(s.dir)
	})
	if err != nil {
		return err
	}
	return s.finishSealing()
}

func encodeManifest(l *layout, lastFileID uint64) []byte {
	p := le.AppendUint16([]byte(manifestMagic), formatVersion)
	put := func(values ...uint64) {
		for _, value := range values {
			p = binary.AppendUvarint(p, value)
		}
	}
	putFile := func(f *file) {
		put(f.id, uint64(f.kind), uint64(f.seal.indexAt), uint64(f.seal.sumsAt), uint64(f.seal.sumsChecksum))
	}
	put(lastFileID, l.first, l.last, l.activeSalt, uint64(l.activeBytes), uint64(len(l.terms)))
	for _, run := range l.terms {
		put(run.first, run.term)
	}
	put(uint64(len(l.spans)))
	for _, sp := range l.spans {
		putFile(sp.file)
		put(sp.first, sp.last, uint64(sp.end))
	}
	if snap := l.snapshot; snap.file != nil {
		putFile(snap.file)
		put(uint64(snap.version), snap.index, snap.term, uint64(snap.liveBytes), snap.configurationIndex)
		put(uint64(len(snap.configuration.Servers)))
		for _, server := range snap.configuration.Servers {
			put(uint64(server.Suffrage), uint64(len(server.ID)))
			p = append(p, server.ID...)
			put(uint64(len(server.Address)))
			p = append(p, server.Address...)
		}
	}
	return le.AppendUint32(p, checksum(p))
}

// readManifest loads the layout.
func (s *Store) readManifest(size int64) error {
	p, err := s.readWhole(manifestName, size)
	if err != nil {
		return err
	}
	const headerBytes = len(manifestMagic) + 2
	end := len(p) - 4
	if end < headerBytes || !bytes.HasPrefix(p, []byte(manifestMagic)) || checksum(p[:end]) != le.Uint32(p[end:]) {
		return s.damaged(manifestName, "the file fails its checksum")
	}
	if version := le.Uint16(p[len(manifestMagic):]); version != formatVersion {
		return fmt.Errorf("%s has storage format %d, and this build reads only format %d: run a newer Warren",
			s.dir, version, formatVersion)
	}
	d := manifestDecoder{rest: p[headerBytes:end]}
	s.nextFileID.Store(d.number())
	s.layout = d.layout()
	if d.malformed || len(d.rest) > 0 {
		return s.damaged(manifestName, "the file is malformed")
	}
	return nil
}

func (s *Store) readWhole(name string, size int64) ([]byte, error) {
	f, err := s.options.FS.Open(s.path(name), false)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	p := make([]byte, size)
	if n, err := f.ReadAt(p, 0); n < len(p) {
		return nil, fmt.Errorf("read %s: %w", s.path(name), err)
	}
	return p, nil
}

type manifestDecoder struct {
	rest      []byte
	malformed bool
}

func (d *manifestDecoder) number() uint64 {
	value, n := binary.Uvarint(d.rest)
	if n <= 0 {
		d.malformed = true
		return 0
	}
	d.rest = d.rest[n:]
	return value
}

// count reads the length of a list whose items take at least a byte each.
func (d *manifestDecoder) count() int {
	n := d.number()
	if n > uint64(len(d.rest)) {
		d.malformed = true
		return 0
	}
	return int(n)
}

func (d *manifestDecoder) text() string {
	n := d.count()
	text := string(d.rest[:n])
	d.rest = d.rest[n:]
	return text
}

func (d *manifestDecoder) file() *file {
	f := newFile(d.number(), fileKind(d.number()))
	f.seal = seal{indexAt: int64(d.number()), sumsAt: int64(d.number()), sumsChecksum: uint32(d.number())}
	return f
}

func (d *manifestDecoder) layout() layout {
	l := layout{first: d.number(), last: d.number(), activeSalt: d.number(), activeBytes: int64(d.number())}
	for range d.count() {
		l.terms = append(l.terms, termRun{first: d.number(), term: d.number()})
	}
	for range d.count() {
		l.spans = append(l.spans, span{file: d.file(), first: d.number(), last: d.number(), end: int64(d.number())})
	}
	if len(d.rest) == 0 {
		return l
	}
	l.snapshot = snapshot{
		file: d.file(), version: raft.SnapshotVersion(d.number()), index: d.number(), term: d.number(),
		liveBytes: int64(d.number()), configurationIndex: d.number(),
	}
	for range d.count() {
		l.snapshot.configuration.Servers = append(l.snapshot.configuration.Servers, raft.Server{
			Suffrage: raft.ServerSuffrage(d.number()), ID: raft.ServerID(d.text()), Address: raft.ServerAddress(d.text()),
		})
	}
	return l
}
