package fsm

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"hash/crc32"
	"io"
	"strings"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

// recording is a log, with what a released build made of each entry. Its file
// holds values by position, so it outlives any renaming in Go.
type recording struct {
	smallBounds bool // those of the simulation, in place of a real machine's
	entries     []recordedEntry
}

type recordedEntry struct {
	term     uint64
	entry    []byte
	effects  string
	hash     []byte // the start of the state's hash
	snapshot []byte // now and then
}

// recordedHashBytes keeps the files small. A state that differs stays
// different, so the next entry catches what these bytes miss.
const recordedHashBytes = 4

func (r *recording) newReplica(fresh *replica) *replica {
	if r.smallBounds {
		fresh.bounds.held = 1000
		fresh.bounds.pageRecords = 4
		fresh.bounds.pagesPerTick = 2
		fresh.bounds.redriveStep = 3
	}
	return fresh
}

func readRecording(file []byte) (*recording, error) {
	unpacked, err := gzip.NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	in := wire.NewStreamReader(unpacked)
	r := &recording{smallBounds: in.Uint() == 1}
	r.entries = make([]recordedEntry, in.Uint())
	// The file has one column after another, since like compresses well beside like.
	for _, read := range []func(*recordedEntry){
		func(e *recordedEntry) { e.term, e.entry = in.Uint(), in.Bytes() },
		func(e *recordedEntry) { e.effects = string(in.Bytes()) },
		func(e *recordedEntry) { e.hash = in.Bytes() },
		func(e *recordedEntry) { e.snapshot = in.Bytes() },
	} {
		for i := range r.entries {
			read(&r.entries[i])
		}
	}
	return r, in.End()
}

func recordedHash(m *Machine) []byte {
	hash := m.Snapshot().Hash()
	return hash[:recordedHashBytes]
}

// recordedEffects writes one line for each effect. The labels are part of the
// recordings, and a zero value is left out. So a new field of Effect or Reply
// can join under a new label. An error's words are free to change; its code is not.
func recordedEffects(effects []command.Effect) string {
	var text strings.Builder
	for _, e := range effects {
		fmt.Fprintf(&text, "%d/%d.%d kind=%d", e.Epoch, e.Connection, e.Channel, e.Kind)
		writeSet(&text, "redelivered", e.Redelivered)
		writeSet(&text, "no-ack", e.NoAck)
		writeSet(&text, "tag", e.Tag)
		writeSet(&text, "consumer", e.Name)
		writeSet(&text, "entry", e.Message.Extent.Index)
		writeSet(&text, "offset", e.Message.Extent.Offset)
		writeSet(&text, "length", e.Message.Extent.Length)
		writeSet(&text, "body", e.Message.BodyBytes)
		writeSet(&text, "overlay", crc32.ChecksumIEEE([]byte(e.Message.Overlay)))
		if len(e.Headers) > 0 {
			fmt.Fprintf(&text, " headers=%q", []byte(e.Headers))
		}
		if e.Reply != nil {
			writeReply(&text, e.Reply)
		}
		text.WriteByte('\n')
	}
	return text.String()
}

func writeReply(text io.Writer, r *command.Reply) {
	writeSet(text, "op", uint8(r.Op))
	writeSet(text, "name", r.Name)
	writeSet(text, "messages", r.Messages)
	writeSet(text, "consumers", r.Consumers)
	writeSet(text, "existed", r.Existed)
	writeSet(text, "active", r.Active)
	writeSet(text, "claim", r.Claim)
	writeSet(text, "channels-limited", r.ChannelsLimited)
	if r.Err != nil {
		writeSet(text, "error", uint16(r.Err.Code))
		writeSet(text, "scope", uint8(r.Err.Scope))
	}
}

func writeSet[V comparable](text io.Writer, label string, value V) {
	var zero V
	if value != zero {
		_, _ = fmt.Fprintf(text, " %s=%v", label, value)
	}
}
