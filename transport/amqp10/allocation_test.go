package amqp10

import (
	"runtime"
	"strings"
	"testing"

	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/transport"
)

func TestMessagesAllocateLittle(t *testing.T) {
	s := startAlone(t, transport.Config{})
	s.declare("q", nil)
	c := s.raw(transport.MaxFrameMax, openWindow)
	c.attachSender(0, terminus(proto.TargetType, "/queues/q"), proto.SettleFirst)
	c.attachReceiver(1, terminus(proto.SourceType, "/queues/q"), proto.SendUnsettled)
	const count = linkCredit/4 - 1 // no credit is renewed
	payload := data(strings.Repeat("m", 1024))
	var transfers, dispositions []byte
	for id := range uint32(count) {
		transfers = append((&proto.Transfer{DeliveryID: proto.Some(id), Settled: true}).AppendFrame(transfers, 0, len(payload)), payload...)
		d := proto.Disposition{Role: proto.Receiver, First: id, Last: id, Settled: true, State: proto.Accepted}
		dispositions = d.AppendFrame(dispositions, 0)
	}
	c.flow(credit(1, 0, count))

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	c.write(transfers)
	for range count {
		c.expect(proto.TransferType)
	}
	c.write(dispositions)
	s.awaitDepth("q", 0, 0)
	runtime.ReadMemStats(&after)
	if each := float64(after.Mallocs-before.Mallocs) / count; each >= 1 {
		t.Errorf("%.1f allocations for each message, with those of the machine and the client", each)
	}
}

func TestUnfinishedMessagesKeepNothingThatTheyHavePassedOn(t *testing.T) {
	s := startAlone(t, transport.Config{})
	s.declare("q", nil)
	c := s.raw(transport.MaxFrameMax, openWindow)
	heapBytes := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const links = 40
	part := make([]byte, 125_000) // it is no message, so none of it goes to the log
	before := heapBytes()
	for handle := range uint32(links) {
		c.attachSender(handle, terminus(proto.TargetType, "/queues/q"), proto.SettleFirst)
		next := proto.Transfer{Handle: handle, More: true}
		c.transfer(next, part)
		c.write(append(next.AppendFrame(nil, 0, len(part)), part...))
	}
	c.attachSender(links, terminus(proto.TargetType, "/queues/q"), proto.SettleFirst) // all before it has been read
	if each := (heapBytes() - before) / links; each > int64(len(part)) {
		t.Errorf("each link keeps %d bytes", each)
	}
}
