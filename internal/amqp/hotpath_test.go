package amqp

import "testing"

func publishFrames() []byte {
	properties := everyProperty()
	frames := (&BasicPublish{Exchange: []byte("orders"), RoutingKey: []byte("order.br.created")}).AppendFrame(nil, 1)
	frames = AppendContentHeader(frames, 1, 100, properties.Append(nil))
	return AppendBody(frames, 1, make([]byte, 100), MinFrameMax)
}

// relay does the codec's share of one message's life: it reads a publish, and writes its delivery.
func relay(t testing.TB, in, out []byte) []byte {
	var payloads [3][]byte
	for i := range payloads {
		frame, size, err := ParseFrame(in, MinFrameMax)
		if err != nil {
			t.Fatal(err)
		}
		payloads[i], in = frame.Payload, in[size:]
	}
	var publish BasicPublish
	var properties Properties
	bodyBytes, raw, err := ParseContentHeader(payloads[1])
	if err != nil || publish.Decode(payloads[0]) != nil || properties.Parse(raw) != nil || properties.Headers.Validate() != nil {
		t.Fatal("the publish was refused")
	}
	if _, ok := properties.Headers.Get("CC"); ok {
		t.Fatal("found a header that was not sent")
	}
	deliver := BasicDeliver{ConsumerTag: []byte("consumer"), DeliveryTag: 1, Exchange: publish.Exchange, RoutingKey: publish.RoutingKey}
	return AppendBody(AppendContentHeader(deliver.AppendFrame(out, 1), 1, bodyBytes, raw), 1, payloads[2], MinFrameMax)
}

func TestHotPathDoesNotAllocate(t *testing.T) {
	in, out := publishFrames(), make([]byte, 0, MinFrameMax)
	equal(t, "allocations", testing.AllocsPerRun(100, func() {
		relay(t, in, out)
		ack, nack, reject := BasicAck{DeliveryTag: 1}, BasicNack{DeliveryTag: 2}, BasicReject{DeliveryTag: 3}
		succeeds(t, ack.Decode(payloadOf(ack.AppendFrame(out, 1))))
		succeeds(t, nack.Decode(payloadOf(nack.AppendFrame(out, 1))))
		succeeds(t, reject.Decode(payloadOf(reject.AppendFrame(out, 1))))
	}), 0)
}

func BenchmarkPublishToDeliver(b *testing.B) {
	in, out := publishFrames(), make([]byte, 0, MinFrameMax)
	b.ReportAllocs()
	for b.Loop() {
		relay(b, in, out)
	}
}

func BenchmarkTableValidate(b *testing.B) {
	table := Table(everyKind)
	b.ReportAllocs()
	for b.Loop() {
		if err := table.Validate(); err != nil {
			b.Fatal(err)
		}
	}
}
