package api

import (
	"cmp"
	"math"
	"net/http"
	"slices"

	"github.com/warren-broker/warren/internal/command"
)

// browse counts its offset from a queue's head. That of a stream is the one that its consumers see.
func (r *request) browse() error {
	offset, offsetErr := r.number("offset", 0, 0, math.MaxInt)
	count, countErr := r.number("count", defaultBrowseCount, 1, maxMessages)
	bodyBytes, truncateErr := r.number("truncate", defaultBrowseBodyBytes, 0, math.MaxInt32)
	format := rendering{encoding: cmp.Or(r.query.Get("encoding"), "auto"), bodyBytes: bodyBytes}
	if err := cmp.Or(r.mayRead("queue", r.path["queue"]), offsetErr, countErr, truncateErr, format.check()); err != nil {
		return err
	}
	messages, queue, err := r.peek(offset, count, &format)
	if err != nil {
		return err
	}
	first := int(queue.Extensions.FirstOffset)
	return r.send(http.StatusOK, map[string]any{
		"items": messages, "offset": max(offset, first), "first_offset": first, "type": queue.Type.String(),
		"messages_ready": queue.Ready, "messages_unacknowledged": queue.Unacked, "messages_delayed": queue.Retrying,
	})
}

// peek holds its pin only while it reads, and not while a slow client does.
func (r *request) peek(offset, count int, format *rendering) (messages []message, queue command.QueueInfo, err error) {
	defer r.Broker.Pin()()
	var page []command.QueuedMessage
	found := false
	r.Broker.Query(func(v command.View) {
		queue, found = v.Queue(r.vhost, r.path["queue"])
		for queued := range v.Browse(r.vhost, r.path["queue"], max(offset-int(queue.Extensions.FirstOffset), 0)) {
			if page = append(page, queued); len(page) == count {
				break
			}
		}
	})
	if !found {
		return nil, queue, errNotFound
	}
	messages = []message{}
	for i := 0; i < len(page) && format.madeBytes < maxAnswerBytes; i++ {
		envelope, err := r.readStart(&page[i].Message, format.bodyBytes)
		if err != nil {
			return nil, queue, err
		}
		m, err := format.render(&envelope, int(page[i].Message.BodyBytes))
		if err != nil {
			return nil, queue, err
		}
		m.Number, m.Redelivered = &page[i].Number, page[i].Redelivered
		messages = append(messages, m)
	}
	return messages, queue, nil
}

// readStart reads a message, but no more chunks of its body than hold the first bodyBytes.
func (r *request) readStart(m *command.Message, bodyBytes int) (command.Envelope, error) {
	stored, err := r.Broker.Read(m.Extent)
	if err != nil {
		return command.Envelope{}, err
	}
	var content command.Content
	if err := content.Open(m, stored, nil); err != nil {
		return command.Envelope{}, err
	}
	var start []byte
	for i := 0; i < len(content.Chunks) && len(start) < bodyBytes; i++ {
		chunk, err := r.Broker.Read(content.Chunks[i])
		if err != nil {
			return command.Envelope{}, err
		}
		start = append(start, chunk...)
	}
	if len(start) < bodyBytes {
		start = append(start, content.Body...)
	}
	content.Body, content.Properties = start, slices.Clone(content.Properties)
	return content.Envelope, nil
}
