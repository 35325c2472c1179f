package fsm

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

const (
	offsetName      = "x-stream-offset" // both the argument and the header
	maxFilterValues = 256
)

// offsetPrefix is an offset's header up to its value.
var offsetPrefix = append(amqp.Table{byte(len(offsetName))}, offsetName+string(amqp.KindInt64)...)

// reading is a consumer's place in a stream.
type reading struct {
	Offset     uint64   // the next to look at
	Filters    []uint64 // sorted; none to take everything
	Unfiltered bool     // it also takes messages without a filter value
}

func (r *reading) wants(filter uint64) bool {
	_, listed := slices.BinarySearch(r.Filters, filter)
	return listed || len(r.Filters) == 0 || filter == 0 && r.Unfiltered
}

// admitReader checks a stream's new consumer, and finds where it starts.
func (m *Machine) admitReader(ch *channel, q *queueState, c *consumerRecord) *amqp.Error {
	switch {
	case c.Credit.On: // its credit bounds what it is sent
	case ch.GlobalPrefetch != 0:
		return notForStreams("a global prefetch count", q)
	case c.Prefetch == 0:
		return amqp.ChannelError(amqp.PreconditionFailed, "consumer prefetch count is not set for stream %s", q.describe())
	case c.NoAck:
		return notForStreams("automatic acknowledgement", q)
	}
	start, _ := c.Arguments.Get(offsetName)
	offset, err := m.findOffset(q.features.stream, start)
	if err != nil {
		return invalidArgument(offsetName, q.describe(), err.Error())
	}
	c.Reading.Offset = offset
	return c.Reading.readFilters(c.Arguments, q)
}

func (m *Machine) findOffset(s *queue.Stream, start amqp.Value) (uint64, error) {
	since := func(at, wall command.Millis) (uint64, error) {
		offset, err := s.Since(at, wall, m.bodies)
		m.stop(err)
		return offset, nil
	}
	if offset, isInteger := start.Int(); isInteger && offset >= 0 {
		return min(max(uint64(offset), s.First()), s.Next()), nil
	}
	if seconds, isTimestamp := start.Timestamp(); isTimestamp {
		return since(0, command.Millis(min(seconds, math.MaxInt64/1000)*1000))
	}
	switch word, _ := start.Text(); {
	case word == "first":
		return s.First(), nil
	case word == "last":
		return s.Next() - uint64(min(s.Len(), 1)), nil
	case word == "next" || start.Kind == 0:
		return s.Next(), nil
	}
	if age, err := queue.ParseAge(start); err == nil {
		return since(m.state.Now-age, 0)
	}
	return 0, fmt.Errorf("%s of type '%s' is not first, last, next, an integer from 0, a timestamp or an age such as 7D", start, start.Kind)
}

func (r *reading) readFilters(arguments amqp.Table, q *queueState) *amqp.Error {
	if value, given := arguments.Get("x-stream-match-unfiltered"); given {
		var isBool bool
		r.Unfiltered, isBool = value.Bool()
		if !isBool {
			return invalidArgument("x-stream-match-unfiltered", q.describe(), "expected a boolean")
		}
	}
	value, given := arguments.Get("x-stream-filter")
	if !given {
		return nil
	}
	if value.Kind != amqp.KindArray {
		value = amqp.Array(value)
	}
	for element := range value.Elements() {
		r.Filters = append(r.Filters, filterOf(element))
		if len(r.Filters) > maxFilterValues {
			break
		}
	}
	slices.Sort(r.Filters)
	if len(r.Filters) == 0 || len(r.Filters) > maxFilterValues || r.Filters[0] == 0 {
		return invalidArgument("x-stream-filter", q.describe(), fmt.Sprintf("expected a string, or an array of 1 to %d strings", maxFilterValues))
	}
	return nil
}

// serveReaders gives each reader that has credit one record at a turn. One that
// reaches the end leaves its turn until the stream grows.
func (m *Machine) serveReaders(q *queueState) {
	e, s := q.features, q.features.stream
	if e.Grown && m.budget > 0 {
		e.Grown = false
		m.budget -= len(q.consumers) / 4
		for _, c := range q.consumers {
			if !c.turn.Taken() && c.hasCredit() {
				q.rotation.Join(&c.turn, 0)
			}
		}
	}
	for ; m.budget > 0 && m.fault == nil; m.budget-- {
		c := q.nextConsumer()
		if c == nil {
			return
		}
		r := &c.Reading
		r.Offset = max(r.Offset, s.First())
		if r.Offset < s.Next() {
			m.readOn(c)
		}
		if r.Offset == s.Next() {
			c.turn.Leave()
		}
	}
}

func (m *Machine) readOn(c *consumer) {
	if c.cursor == nil {
		c.cursor = new(queue.Cursor)
	}
	record, err := c.queue.features.stream.Record(c.Reading.Offset, c.cursor, m.bodies)
	if err != nil {
		m.stop(err)
		return
	}
	c.Reading.Offset++
	if c.Reading.wants(record.Filter) {
		m.deliver(c, &record.Item)
	}
}

// offsetHeader carves the headers of many deliveries out of one allocation.
func (m *Machine) offsetHeader(offset uint64) amqp.Table {
	if cap(m.spareHeaders) == 0 {
		m.spareHeaders = make(amqp.Table, 0, 256*(len(offsetPrefix)+8))
	}
	header := binary.BigEndian.AppendUint64(append(m.spareHeaders, offsetPrefix...), offset)
	m.spareHeaders = header[len(header):]
	return slices.Clip(header)
}

// offset is nil unless the consumer reads a stream.
func (c *consumer) offset() *uint64 {
	if !c.queue.isStream() {
		return nil
	}
	return new(max(c.Reading.Offset, c.queue.features.stream.First()))
}
