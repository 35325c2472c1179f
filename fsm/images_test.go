package fsm

import (
	"fmt"
	"iter"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

// addDevices gives each an exchange, a connection, a channel and a session.
func (w *tenants) addDevices(count int) {
	w.finish()
	for range count {
		w.connections++
		name := fmt.Sprint("device", w.connections)
		peer := command.Peer{User: "guest", VHost: "/", Protocol: command.MQTTProtocol, ClientID: name}
		w.add(command.OpenConnection{Peer: peer}, command.OpenChannel{}, exchangeOf(name, "direct"), command.MQTTConnect{ExpirySeconds: 3600})
		w.finish()
	}
}

func TestASnapshotCopiesOnlyWhatHasChanged(t *testing.T) {
	w := newTenants(t, 1)
	bytesCopied := func() uint64 {
		w.Snapshot()
		w.addDevices(1)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		w.Snapshot()
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	w.addDevices(20)
	few := bytesCopied()
	w.addDevices(5000)
	if many := bytesCopied(); many > 4*few {
		t.Fatalf("a snapshot allocated %d bytes with 20 clients, and %d with 5,000", few, many)
	}
	w.agree()
}

func TestImagesAreRenewedAheadOfASnapshot(t *testing.T) {
	w := newTenants(t, 1)
	w.addDevices(2000)
	w.now += settledMillis
	for range 200 {
		w.commit(w.Tick())
	}
	w.require("objects left for the next snapshot", len(w.stale), keptStale)
	w.agree()
}

// checkedSnapshot finds an object that has been changed and not touched.
func checkedSnapshot(t testing.TB, m *Machine) *Snapshot {
	snapshot := m.Snapshot()
	for v := range m.vhosts.all() {
		checkStoredBytes(t, v)
		checkImages(t, "queue", v.queueImages, v.queues.all(), (*queueState).image, func(q *queueImage, w wire.StreamWriter) { q.encode(w, &m.state) })
		checkImages(t, "exchange", v.exchangeImages, v.exchanges.all(), (*exchange).image, (*exchangeImage).encode)
		if v.mqtt != nil {
			checkImages(t, "session", v.mqtt.images, v.mqtt.sessions.all(), (*mqttSession).image, encodeRecord)
		}
	}
	for _, e := range m.withConnections() {
		record := func(conn *connection) *connectionRecord { return &conn.connectionRecord }
		checkImages(t, "connection", e.images.connections, e.connections.all(), record, encodeRecord)
		checkImages(t, "channel", e.images.channels, channelsIn(e), (*channel).freeze, func(ch *frozenChannel, w wire.StreamWriter) {
			encodeConnection(w, &connectionRecord{}, []*frozenChannel{ch}, &m.state)
		})
	}
	return snapshot
}

func encodeRecord[R any](record *R, w wire.StreamWriter) { w.Record(record) }

func channelsIn(e *epoch) iter.Seq[*channel] {
	return func(yield func(*channel) bool) {
		for conn := range e.connections.all() {
			for _, ch := range inOrder(conn.channels) {
				if !yield(ch) {
					return
				}
			}
		}
	}
}

// checkImages compares the first hundred with new ones, and counts them all.
func checkImages[K, I, T any](t testing.TB, kind string, tree imageTree[K, I], objects iter.Seq[T], renew func(T) *I, encode func(*I, wire.StreamWriter)) {
	kept := slices.Collect(tree.all())
	var text strings.Builder
	w := wire.NewStreamWriter(&text)
	encoded := func(image *I) string {
		text.Reset()
		encode(image, w)
		_ = w.Flush()
		return text.String()
	}
	count := 0
	for object := range objects {
		if count < min(len(kept), 100) && encoded(kept[count]) != encoded(renew(object)) {
			t.Fatalf("the image of a %s is out of date:\n%+v\n%+v", kind, kept[count], renew(object))
		}
		count++
	}
	if count != len(kept) {
		t.Fatalf("there are %d images of a %s, not %d", len(kept), kind, count)
	}
}
