package fsm

import (
	"cmp"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
	"github.com/warren-broker/warren/queue"
)

type epochImage struct {
	record epochRecord
	clientImages
}

// clientImages are an epoch's. Channels are apart, so that a change to one costs that one.
type clientImages struct {
	connections imageTree[command.ConnectionID, connectionRecord]
	channels    imageTree[channelKey, frozenChannel]
}

type channelKey struct {
	connection command.ConnectionID
	channel    command.ChannelID
}

func (a channelKey) isBefore(b channelKey) bool {
	return a.connection < b.connection || a.connection == b.connection && a.channel < b.channel
}

type frozenChannel struct {
	image              channelImage
	unacked, unwritten *queue.Ledger[deliveryImage]
}

// noDeliveries is shared by the images of idle channels.
var noDeliveries queue.Ledger[deliveryImage]

type connectionImage struct {
	Connection connectionRecord
	Channels   []channelImage
}

type channelImage struct {
	Channel            channelRecord
	Consumers          []consumerRecord
	Waiting            []uint64
	Unacked, Unwritten []deliveryImage // only in the first snapshot format
}

func newClientImages() clientImages {
	return clientImages{
		connections: newImageTree[command.ConnectionID, connectionRecord](cmp.Less),
		channels:    newImageTree[channelKey, frozenChannel](channelKey.isBefore),
	}
}

func (e *epoch) image() epochImage {
	return epochImage{e.epochRecord, clientImages{e.images.connections.freeze(), e.images.channels.freeze()}}
}

func (conn *connection) touch() { conn.epoch.machine.outdate(conn, &conn.imageStatus) }

func (conn *connection) keepImage() {
	conn.epoch.images.connections.put(conn.ID, new(conn.connectionRecord))
}

func (conn *connection) dropImage() { conn.epoch.images.connections.remove(conn.ID) }

// touch covers the channel's consumers, and its MQTT session too.
func (ch *channel) touch() {
	ch.at.epoch.machine.outdate(ch, &ch.imageStatus)
	if ch.mqtt != nil {
		ch.mqtt.touch()
	}
}

func (ch *channel) key() channelKey { return channelKey{ch.at.connection, ch.Channel} }

func (ch *channel) keepImage() { ch.at.epoch.images.channels.put(ch.key(), ch.freeze()) }

func (ch *channel) dropImage() { ch.at.epoch.images.channels.remove(ch.key()) }

// imageLasts is false with deliveries, since each names a queue that anyone may delete.
func (ch *channel) imageLasts() bool { return ch.unacked.Len()+ch.unwritten.Len() == 0 }

func (ch *channel) freeze() *frozenChannel {
	image := channelImage{Channel: ch.channelRecord, Waiting: idsInTurn(&ch.waiting)}
	for _, c := range inOrder(ch.consumers) {
		image.Consumers = append(image.Consumers, c.consumerRecord)
	}
	return &frozenChannel{image, freezeDeliveries(&ch.unacked), freezeDeliveries(&ch.unwritten)}
}

func freezeDeliveries(ledger *queue.Ledger[delivery]) *queue.Ledger[deliveryImage] {
	if ledger.Len() == 0 {
		return &noDeliveries
	}
	return new(queue.Freeze(ledger, delivery.image))
}

func (e *epochImage) encode(w wire.StreamWriter, machine *machineRecord) {
	w.Record(e.record)
	w.Uint(uint64(e.connections.len()))
	for conn := range e.connections.all() {
		encodeConnection(w, conn, e.channelsOf(conn.ID), machine)
	}
}

func (e *epochImage) channelsOf(conn command.ConnectionID) (channels []*frozenChannel) {
	for key, ch := range e.channels.from(channelKey{connection: conn}) {
		if key.connection != conn {
			break
		}
		channels = append(channels, ch)
	}
	return channels
}

// encodeConnection holds all its deliveries in memory at once for the first format.
func encodeConnection(w wire.StreamWriter, record *connectionRecord, channels []*frozenChannel, machine *machineRecord) {
	image := connectionImage{Connection: *record}
	for i, ch := range channels {
		image.Channels = append(image.Channels, ch.image)
		if !machine.has(secondSnapshotFormat) {
			image.Channels[i].Unacked, image.Channels[i].Unwritten = listDeliveries(ch.unacked), listDeliveries(ch.unwritten)
		}
	}
	w.Record(&image)
	if machine.has(secondSnapshotFormat) {
		for _, ch := range channels {
			encodeDeliveries(w, ch.unacked)
			encodeDeliveries(w, ch.unwritten)
		}
	}
}
