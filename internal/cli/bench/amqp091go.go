package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/amqpclient"
)

// libraryConn is a connection of amqp091-go, with the library's defaults and one channel.
type libraryConn struct {
	conn    *amqp091.Connection
	channel *amqp091.Channel
	closed  chan struct{}
	err     error // why, once it is closed
}

// cause waits for the channel to close.
func (c *libraryConn) cause() error {
	<-c.closed
	return c.err
}

// dialLibrary opens a connection that is dropped when alive ends.
func (r *run) dialLibrary(dialing, alive context.Context, turn int, name string) (*libraryConn, error) {
	target := clientTarget(r.config, r.config.Targets, turn)
	config := amqp091.Config{
		SASL:  []amqp091.Authentication{&amqp091.PlainAuth{Username: target.User, Password: target.Password}},
		Vhost: target.VHost, Properties: amqp091.NewConnectionProperties(),
		TLSClientConfig: target.TLS.Clone(), // the library writes the host's name into it
	}
	config.Properties.SetClientConnectionName(name)
	config.Dial = func(network, addr string) (net.Conn, error) {
		socket, err := (&net.Dialer{}).DialContext(dialing, network, addr)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(alive, func() { socket.Close() })
		return socket, socket.SetDeadline(time.Now().Add(handshakeTime)) // the library lifts it
	}
	scheme := "amqp://"
	if target.TLS != nil {
		scheme = "amqps://"
	}
	conn, err := amqp091.DialConfig(scheme+target.Addr, config)
	if err != nil {
		return nil, libraryError(target.Addr, err)
	}
	channel, err := conn.Channel()
	if err != nil {
		return nil, libraryError(target.Addr, err)
	}
	closes := channel.NotifyClose(make(chan *amqp091.Error, 1))
	c := &libraryConn{conn: conn, channel: channel, closed: make(chan struct{}), err: amqpclient.ErrClosed}
	go func() {
		defer close(c.closed)
		if err := <-closes; err != nil {
			c.err = libraryError(target.Addr, err)
		}
	}()
	return c, nil
}

// libraryError gives a failure the type that it has with the other clients, and so the same exit code.
func libraryError(addr string, err error) error {
	said, ok := errors.AsType[*amqp091.Error](err)
	if ok && (said.Server || said.Code == amqp091.AccessRefused) {
		return &amqpclient.Refusal{Code: amqp.ReplyCode(said.Code), Text: said.Reason}
	}
	return &amqpclient.NetworkError{Addr: addr, Err: err}
}

// librarySender publishes one message a call, and waits on deferred confirms.
// NotifyPublish would take some nacks for acks.
type librarySender struct {
	*libraryConn
	run      *run
	idle     func() error
	confirms chan *amqp091.DeferredConfirmation // in the order of publishing
}

// libraryRoute is how a message reaches one binding.
type libraryRoute struct {
	exchange, key string
	headers       amqp091.Table
}

func (t topology) libraryRoutes() []libraryRoute {
	all := make([]libraryRoute, t.bindings())
	for i := range all {
		_, key, headers := t.route(i)
		all[i].key = key
		if t.ExchangeType != "default" {
			all[i].exchange = t.exchange
		}
		if headers != nil {
			all[i].headers = amqp091.Table{}
		}
		for name, value := range headers.All() {
			all[i].headers[string(name)], _ = value.Text() // they are all texts
		}
	}
	return all
}

func (r *run) openLibraryPublisher(dialing, alive context.Context, id int) (sender, error) {
	c, err := r.dialLibrary(dialing, alive, id, fmt.Sprint("warren bench publisher ", id))
	if err != nil {
		return nil, err
	}
	notices := c.conn.NotifyBlocked(make(chan amqp091.Blocking, 1))
	go func() {
		for notice := range notices { // until the connection ends
			r.blocked.Store(notice.Reason)
		}
	}()
	confirms := make(chan *amqp091.DeferredConfirmation, r.config.ConfirmWindow)
	return &librarySender{libraryConn: c, run: r, confirms: confirms}, c.channel.Confirm(false)
}

func (s *librarySender) whenIdle(idle func() error) { s.idle = idle }
func (s *librarySender) BeginClose() error          { return s.conn.Close() }

// appendMessage adds only the body, since the library makes the frames.
func (s *librarySender) appendMessage(bodies []byte, stamp stamp) []byte {
	start := len(bodies)
	bodies = append(bodies, s.run.bodies.unstamped(stamp)...)
	stamp.put(bodies[start:])
	return bodies
}

func (s *librarySender) Write(bodies []byte) error {
	config, routes := s.run.config, s.run.libraryRoutes()
	for body := range slices.Chunk(bodies, config.SizeBytes) {
		stamp := readStamp(body)
		to := routes[config.bindingOf(stamp.publisher, stamp.sequence)]
		message := amqp091.Publishing{DeliveryMode: amqp091.Persistent, Headers: to.headers, Body: body}
		confirm, err := s.channel.PublishWithDeferredConfirm(to.exchange, to.key, false, false, message)
		if err != nil {
			return err
		}
		s.confirms <- confirm
	}
	return nil
}

func (s *librarySender) nextConfirm(uint64) (ack amqp.BasicAck, nacked bool, err error) {
	confirm, err := receive(s, s.confirms)
	if err != nil {
		return ack, false, err
	}
	if _, err := receive(s, confirm.Done()); err != nil {
		return ack, false, err
	}
	if !confirm.Acked() && s.channel.IsClosed() { // the library nacks whatever was pending
		return ack, false, s.cause()
	}
	return amqp.BasicAck{DeliveryTag: confirm.DeliveryTag}, !confirm.Acked(), nil
}

// receive tells the publisher before it waits.
func receive[T any](s *librarySender, from <-chan T) (item T, err error) {
	select {
	case item = <-from:
		return item, nil
	default:
	}
	if err := s.idle(); err != nil {
		return item, err
	}
	select {
	case item = <-from:
		return item, nil
	case <-s.closed:
		return item, s.cause()
	}
}

// libraryConsumer has a goroutine for each of its queues, which acks each message by itself.
type libraryConsumer struct {
	*run
	*libraryConn
	id      int
	reading sync.WaitGroup

	mu      sync.Mutex
	tags    []string
	closing bool
}

func (r *run) openLibraryConsumer(dialing, alive context.Context, id int) (receiver, error) {
	conn, err := r.dialLibrary(dialing, alive, r.config.Publishers+id, fmt.Sprint("warren bench consumer ", id))
	if err != nil {
		return nil, err
	}
	c := &libraryConsumer{run: r, libraryConn: conn, id: id}
	err = c.channel.Qos(r.config.Prefetch, 0, false)
	if err != nil || r.config.FillThenDrain {
		return c, err
	}
	return c, c.subscribe(true)
}

func (c *libraryConsumer) subscribe(bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for queue := c.id % c.config.Queues; queue < c.config.Queues && !c.closing; queue += c.config.Consumers {
		tag := strconv.Itoa(queue)
		deliveries, err := c.channel.Consume(c.topology.queue(queue), tag, false, false, false, false, nil)
		if err != nil {
			return err
		}
		c.tags = append(c.tags, tag)
		c.reading.Add(1)
		c.start(func() error { return c.read(queue, deliveries) })
	}
	return nil
}

func (c *libraryConsumer) read(queue int, deliveries <-chan amqp091.Delivery) error {
	for d := range deliveries {
		r := receipt{queue: -1}
		if s, intact := c.bodies.check(d.Body); intact {
			r = receipt{s, queue}
		}
		c.ledger.received([]receipt{r}, c.now())
		_ = d.Ack(false) // it fails only with the channel, and consume says why
	}
	c.reading.Done()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing || c.channel.IsClosed() {
		return nil
	}
	return &amqpclient.Refusal{Code: amqp.NotFound, Text: "the broker cancelled the consumer: its queue is gone"}
}

// consume only waits for the end, since each subscription has its own reader.
func (c *libraryConsumer) consume() error { return c.cause() }

// beginClose cancels first, since a close discards the deliveries that the library holds.
func (c *libraryConsumer) beginClose() error {
	c.mu.Lock()
	c.closing = true
	c.mu.Unlock()
	for _, tag := range c.tags {
		if err := c.channel.Cancel(tag, false); err != nil {
			return err
		}
	}
	c.reading.Wait()
	return c.conn.Close()
}
