package api

import (
	"cmp"
	"iter"
	"math"
	"net/http"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/manage/peek"
)

// messageList is a list of a queue's messages that leaves out the first skip.
type messageList func(v command.View, vhost, queue string, skip int) iter.Seq[command.QueuedMessage]

func (r *request) browseReady() error { return r.browse(command.View.Browse) }

// browse counts its offset from a queue's head. That of a stream is the one that its consumers see.
func (r *request) browse(list messageList) error {
	offset, offsetErr := r.number("offset", 0, 0, math.MaxInt)
	count, countErr := r.number("count", defaultBrowseCount, 1, maxMessages)
	bodyBytes, truncateErr := r.number("truncate", defaultBrowseBodyBytes, 0, math.MaxInt32)
	format := rendering{encoding: cmp.Or(r.query.Get("encoding"), "auto"), bodyBytes: bodyBytes}
	if err := cmp.Or(r.mayRead("queue", r.path["queue"]), offsetErr, countErr, truncateErr, format.check()); err != nil {
		return err
	}
	messages, queue, err := r.readPage(list, offset, count, &format)
	if err != nil {
		return err
	}
	first := int(queue.Extensions.FirstOffset)
	return r.send(http.StatusOK, map[string]any{
		"items": messages, "offset": max(offset, first), "first_offset": first, "type": queue.Type.String(),
		"messages_ready": queue.Ready, "messages_unacknowledged": queue.Unacked, "messages_delayed": queue.Retrying, "messages_dlx": queue.DeadLetters,
	})
}

// readPage holds its pin only while it reads, and not while a slow client does.
func (r *request) readPage(list messageList, offset, count int, format *rendering) (messages []message, queue command.QueueInfo, err error) {
	defer r.Broker.Pin()()
	var page []command.QueuedMessage
	found := false
	r.Broker.Query(func(v command.View) {
		queue, found = v.Queue(r.vhost, r.path["queue"])
		for queued := range list(v, r.vhost, r.path["queue"], max(offset-int(queue.Extensions.FirstOffset), 0)) {
			page = append(page, queued)
			if len(page) == count {
				break
			}
		}
	})
	if !found {
		return nil, queue, errNotFound
	}
	messages = []message{}
	for i := 0; i < len(page) && format.madeBytes < maxAnswerBytes; i++ {
		envelope, err := peek.Start(r.Broker, &page[i].Message, format.bodyBytes)
		if err != nil {
			return nil, queue, err
		}
		m, err := format.render(&envelope, int(page[i].Message.BodyBytes))
		if err != nil {
			return nil, queue, err
		}
		m.Number, m.Redelivered = &page[i].Number, page[i].Redelivered
		if page[i].Death != "" {
			m.Death, m.WaitingFor = page[i].Death, page[i].Wait.String()
		}
		messages = append(messages, m)
	}
	return messages, queue, nil
}
