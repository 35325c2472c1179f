package fsm

import (
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
	"github.com/warren-broker/warren/queue"
)

type deliveryImage struct {
	Tag      command.DeliveryTag // only in the first snapshot format
	Item     queue.Item
	Queue    uint64 // 0 if it was deleted
	Consumed bool   // not got
	Consumer uint64 // 0 if it was cancelled
	At       command.Millis
	Timeout  command.Millis
	InTx     bool
}

// deliveryBlock is how the second format has them, after their connection.
type deliveryBlock struct {
	Shapes []deliveryImage
	Data   []byte
}

func (d delivery) Split() (shape delivery, item queue.Item, at command.Millis) {
	return d.Join(queue.Item{}, 0), d.item, d.at
}

func (d delivery) Join(item queue.Item, at command.Millis) delivery {
	d.item, d.at = item, at
	return d
}

func (d deliveryImage) Split() (shape deliveryImage, item queue.Item, at command.Millis) {
	return d.Join(queue.Item{}, 0), d.Item, d.At
}

func (d deliveryImage) Join(item queue.Item, at command.Millis) deliveryImage {
	d.Item, d.At = item, at
	return d
}

// image is of a delivery's shape.
func (d delivery) image() deliveryImage {
	image := deliveryImage{Consumed: d.consumer != nil, Timeout: d.timeout, InTx: d.inTx}
	if !d.queue.deleted {
		image.Queue = d.queue.ID
	}
	if d.consumer != nil && !d.consumer.cancelled {
		image.Consumer = d.consumer.ID
	}
	return image
}

func listDeliveries(ledger *queue.Ledger[deliveryImage]) (images []deliveryImage) {
	for e := range ledger.All() {
		image := e.Delivery
		image.Tag = e.Tag
		images = append(images, image)
	}
	return images
}

func encodeDeliveries(w wire.StreamWriter, ledger *queue.Ledger[deliveryImage]) {
	w.Uint(uint64(ledger.BlockCount()))
	for b := range ledger.Blocks() {
		w.Record(&deliveryBlock{b.Shapes, b.Data})
	}
}

// deliveries visits those of the first format, or reads those of the second.
func (r *restorer) deliveries(listed []deliveryImage, visit func(command.DeliveryTag, delivery)) {
	for _, image := range listed {
		visit(image.Tag, r.delivery(image))
	}
	if !r.has(secondSnapshotFormat) {
		return
	}
	r.in.Each(func() {
		var b deliveryBlock
		r.in.Record(&b)
		for _, e := range queue.Unpack(queue.Block[deliveryImage]{Shapes: b.Shapes, Data: b.Data}, nil) {
			visit(e.Tag, r.delivery(e.Delivery))
		}
	})
}

func (r *restorer) delivery(image deliveryImage) delivery {
	d := delivery{item: image.Item, queue: r.queues[image.Queue], consumer: r.consumers[image.Consumer], at: image.At, timeout: image.Timeout, inTx: image.InTx}
	if d.queue == nil {
		d.queue = r.goneQueue
	}
	if d.consumer == nil && image.Consumed {
		d.consumer = r.goneConsumer
	}
	return d
}
