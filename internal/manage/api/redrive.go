package api

import (
	"net/http"

	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/manage/api/listing"
)

var redriveRoutes = []route{
	{"POST", "queues/{vhost}/{queue}/redrive", management, (*request).redriveReady},
	{"GET", "queues/{vhost}/{queue}/redrive", management, (*request).getRedrive},
	{"DELETE", "queues/{vhost}/{queue}/redrive", management, (*request).cancelRedrive},
}

// progress is a queue's latest redrive.
type progress struct {
	State      command.RedriveState `json:"state"`
	To         string               `json:"to,omitempty"`
	Total      uint64               `json:"total"`
	Moved      uint64               `json:"moved"`
	Skipped    uint64               `json:"skipped"`
	WaitingFor string               `json:"waiting_for,omitempty"`
	StartedAt  command.Millis       `json:"started_at"`
	EndedAt    command.Millis       `json:"ended_at,omitempty"`

	DeadLetters bool   `json:"dead_letters,omitempty"`
	SkipReason  string `json:"skip_reason,omitempty"`
}

func progressOf(q *command.QueueInfo) any {
	if q.Extensions.Redrive.State == "" {
		return listing.Absent
	}
	return progress(q.Extensions.Redrive)
}

func (r *request) redriveReady() error { return r.startRedrive(command.Redrive{}) }

// startRedrive is strict about its body: without a sound choice of messages, it would move them all.
func (r *request) startRedrive(redrive command.Redrive) error {
	if err := r.mayRead("queue", r.path["queue"]); err != nil {
		return err
	}
	var body struct {
		To       string
		Messages []jsontable.Int
	}
	if err := r.decodeOnly(&body, "to", "messages"); err != nil {
		return err
	}
	if err := jsontable.CheckShort("to", body.To); err != nil {
		return invalid(err)
	}
	if body.Messages != nil && len(body.Messages) == 0 || len(body.Messages) > command.MaxChosenMessages {
		return badRequest("messages must have from 1 to %d numbers; leave it out to move all", command.MaxChosenMessages)
	}
	redrive.Queue, redrive.To = r.path["queue"], body.To
	for _, number := range body.Messages {
		if number < 1 {
			return badRequest("messages are numbered from 1, so none has the number %d", number)
		}
		redrive.Numbers = append(redrive.Numbers, uint64(number))
	}
	if _, err := r.run(redrive); err != nil {
		return err
	}
	return r.sendProgress(http.StatusAccepted)
}

func (r *request) getRedrive() error { return r.sendProgress(http.StatusOK) }

func (r *request) sendProgress(status int) error {
	queue, err := r.pathQueue()
	if err != nil {
		return err
	}
	if queue.Extensions.Redrive.State == "" {
		return &failure{http.StatusNotFound, "not_found", "the queue has had no redrive"}
	}
	return r.send(status, progressOf(&queue))
}

func (r *request) cancelRedrive() error {
	reply, err := r.run(command.CancelRedrive{Queue: r.path["queue"]})
	if err == nil && !reply.Existed {
		return &failure{http.StatusNotFound, "not_found", "no redrive of the queue is running"}
	}
	return r.applied(reply, err)
}
