package amqp091

import (
	"bytes"
	"context"
	"io"
	"net"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/transport"
)

// scriptedSocket yields some bytes and then hangs up. What is written to it is dropped.
type scriptedSocket struct {
	net.Conn
	script    []byte
	readBytes int
}

func (s *scriptedSocket) Read(into []byte) (int, error) {
	if len(s.script) == 0 {
		return 0, io.EOF
	}
	n := copy(into[:min(len(into), s.readBytes)], s.script)
	s.script = s.script[n:]
	return n, nil
}

func (*scriptedSocket) Write(data []byte) (int, error) { return len(data), nil }

// oneSocket is a listener that accepts one socket, and then waits to be closed.
type oneSocket struct {
	net.Listener
	socket  net.Conn
	started chan struct{} // closed when the server asks for the next
	closed  context.Context
	close   context.CancelFunc
}

func (l *oneSocket) Accept() (net.Conn, error) {
	if socket := l.socket; socket != nil {
		l.socket = nil
		return socket, nil
	}
	close(l.started)
	<-l.closed.Done()
	return nil, net.ErrClosed
}

func (l *oneSocket) Close() error {
	l.close()
	return nil
}

// FuzzConnection checks that no bytes make a connection panic, hang or stay in the machine.
func FuzzConnection(f *testing.F) {
	f.Add(false, uint8(0), login(amqp.ConnectionTuneOK{Heartbeat: 1}))
	f.Add(true, uint8(200), join(
		frames(1, &amqp.ConfirmSelect{}, &amqp.QueueDeclare{Queue: "q", Durable: true}, &amqp.BasicConsume{Queue: "q"}),
		message(1, "q", "body"), message(1, "nowhere", "body"), messageStart(1, "q", 0, nestedHeaders(3)),
		frames(1, &amqp.BasicNack{Multiple: true, Requeue: true}, &amqp.BasicAck{DeliveryTag: 1}, &amqp.ChannelClose{}, &amqp.ChannelOpen{}),
		frames(0, &amqp.ConnectionClose{})))
	f.Add(true, uint8(6), join(
		frames(1, &amqp.TxSelect{}, &amqp.QueueDeclare{Exclusive: true}, &amqp.QueueBind{Exchange: "amq.topic", RoutingKey: "#"},
			&amqp.BasicConsume{Queue: command.ReplyTo, NoAck: true}, &amqp.BasicGet{}, &amqp.BasicRecover{Requeue: true}),
		toMissingExchange(1), frames(1, &amqp.TxCommit{}, &amqp.ChannelCloseOK{})))
	f.Fuzz(func(t *testing.T, loggedIn bool, readBytes uint8, data []byte) {
		if bytes.Contains(data, []byte("panic")) {
			t.Skip("the authenticator of these tests panics for that user")
		}
		if loggedIn {
			data = join(login(amqp.ConnectionTuneOK{}), frames(1, &amqp.ChannelOpen{}), data)
		}
		n := newNode(t, transport.Config{})
		socket, _ := net.Pipe()
		listener := &oneSocket{socket: &scriptedSocket{Conn: socket, script: data, readBytes: int(readBytes) + 1}, started: make(chan struct{})}
		listener.closed, listener.close = context.WithCancel(context.Background())
		n.serve(listener)
		<-listener.started
		eventually(t, "the connection to end", func() bool { return n.Stats().Sockets == 0 && n.broker.Connections() == 0 })
	})
}
