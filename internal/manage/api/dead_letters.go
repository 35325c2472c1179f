package api

import (
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/manage/api/listing"
)

// deadLetterRoutes are for those that wait in the queue where they died.
var deadLetterRoutes = []route{
	{"GET", "queues/{vhost}/{queue}/dead-letters", management, (*request).browseDeadLetters},
	{"DELETE", "queues/{vhost}/{queue}/dead-letters", management, (*request).purgeDeadLetters},
	{"POST", "queues/{vhost}/{queue}/dead-letters/redrive", management, (*request).redriveDeadLetters},
	{"GET", "queues/{vhost}/{queue}/dead-letters/redrive", management, (*request).getRedrive},
	{"DELETE", "queues/{vhost}/{queue}/dead-letters/redrive", management, (*request).cancelRedrive},
}

var deadLetterFields = listing.Fields[command.QueueInfo]{
	field("messages_dlx", func(q *command.QueueInfo) any { return q.DeadLetters }),
	field("message_bytes_dlx", func(q *command.QueueInfo) any { return q.DeadLetterBytes }),
	field("dead_letters_waiting_for", func(q *command.QueueInfo) any {
		if q.DeadLetters == 0 {
			return listing.Absent
		}
		return q.DeadLetterWait.String()
	}),
}

func (r *request) browseDeadLetters() error { return r.browse(command.View.BrowseDeadLetters) }

func (r *request) purgeDeadLetters() error {
	return r.purge(command.PurgeQueue{Name: r.path["queue"], DeadLetters: true}, true)
}

func (r *request) redriveDeadLetters() error {
	return r.startRedrive(command.Redrive{DeadLetters: true})
}
