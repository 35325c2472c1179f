package links

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
)

// Values of Shovel.DeleteAfter other than a number of messages.
const (
	Never       = -1
	QueueLength = -2
)

// Shovel is the value of a shovel parameter.
type Shovel struct {
	Pace
	Name         string
	Source, Dest End
	DeleteAfter  int64

	ConsumerArguments               amqp.Table
	Properties                      amqp.Properties // set on every message
	ForwardHeaders, TimestampHeader bool
	DropUnroutable                  bool `json:",omitempty"`
}

// End is the source or the destination of a shovel.
type End struct {
	URIs           []URI
	Queue          string
	QueueArguments amqp.Table
	Predeclared    bool
	Exchange, Key  *string
}

func (e *End) addKeys(k keys, prefix string) {
	k[prefix+"uri"] = uris(&e.URIs, "/")
	k[prefix+"protocol"] = oneOf(new(string), "amqp091", "local")
	k[prefix+"queue"] = name(&e.Queue)
	k[prefix+"queue-args"] = table(&e.QueueArguments)
	k[prefix+"predeclared"] = boolean(&e.Predeclared)
	k[prefix+"exchange"] = optionalName(&e.Exchange)
	k[prefix+"exchange-key"] = optionalName(&e.Key)
}

func (e *End) check(prefix string) error {
	switch {
	case len(e.URIs) == 0:
		return fmt.Errorf("%suri is missing", prefix)
	case e.Queue != "" && e.Exchange != nil:
		return fmt.Errorf("give %squeue or %sexchange, not both", prefix, prefix)
	}
	return nil
}

func (s *Shovel) keys() keys {
	k := s.addKeys(keys{
		"src-consumer-args": table(&s.ConsumerArguments),
		"src-consumer-name": name(new(string)),
		"delete-after":      s.setDeleteAfter,

		"add-forward-headers":       boolean(&s.ForwardHeaders),
		"dest-add-timestamp-header": boolean(&s.TimestampHeader),
		"dest-drop-unroutable":      boolean(&s.DropUnroutable),
		"publish-properties":        s.setProperties,
	})
	for key, prefix := range map[string]string{"prefetch-count": "src-", "delete-after": "src-", "add-forward-headers": "dest-", "publish-properties": "dest-"} {
		k[prefix+key] = k[key] // the name without a prefix is the older one
	}
	s.Source.addKeys(k, "src-")
	s.Dest.addKeys(k, "dest-")
	return k
}

// ParseShovel reads a shovel parameter.
func ParseShovel(value json.RawMessage) (Shovel, error) {
	s := Shovel{Pace: defaultPace, DeleteAfter: Never}
	var values jsontable.Table
	if err := values.UnmarshalJSON(value); err != nil {
		return s, errors.New("the value must be an object with a src-uri and a dest-uri")
	}
	if err := s.keys().set(amqp.Table(values)); err != nil {
		return s, err
	}
	if err := s.Source.check("src-"); err != nil {
		return s, err
	}
	switch {
	case s.Source.Queue == "" && s.Source.Exchange == nil:
		return s, errors.New("src-queue or src-exchange is missing")
	case s.Source.Queue == "" && s.DeleteAfter == QueueLength:
		return s, errors.New("src-delete-after can be queue-length only with src-queue")
	case s.DropUnroutable && s.Dest.Queue != "":
		return s, errors.New("dest-drop-unroutable cannot be given with dest-queue")
	}
	return s, s.Dest.check("dest-")
}

// DestQueue is the one queue that every message is addressed to, or "".
func (s *Shovel) DestQueue() string {
	if x, key := s.Dest.Exchange, s.Dest.Key; x != nil && *x == "" && key != nil {
		return *key
	}
	return s.Dest.Queue
}

// ErrToItself is about a shovel that would move the same messages round for ever.
var ErrToItself = errors.New("the source and the destination are the same queue")

// CheckEnds refuses a new shovel whose settings show that it feeds itself.
func (s *Shovel) CheckEnds() error {
	if s.Source.Queue != "" && s.Source.Queue == s.DestQueue() && SharesURI(s.Source.URIs, s.Dest.URIs) {
		return ErrToItself
	}
	return nil
}

func (s *Shovel) setDeleteAfter(value amqp.Value) error {
	switch text, _ := value.Text(); {
	case text == "never":
		s.DeleteAfter = Never
	case text == "queue-length":
		s.DeleteAfter = QueueLength
	case number(&s.DeleteAfter, 0, math.MaxInt64)(value) != nil:
		return errors.New("must be never, queue-length or a number of messages")
	}
	return nil
}

func (s *Shovel) setProperties(value amqp.Value) error {
	var values amqp.Table
	if err := table(&values)(value); err != nil {
		return err
	}
	p := &s.Properties
	text := func(flag uint16, into *[]byte) setter {
		return func(value amqp.Value) error {
			p.Flags, *into = p.Flags|flag, value.Data
			return name(new(string))(value)
		}
	}
	var mode, priority, timestamp int64
	whole := func(flag uint16, into *int64, most int64) setter {
		return func(value amqp.Value) error {
			p.Flags |= flag
			return number(into, 0, most)(value)
		}
	}
	err := keys{
		"content_type": text(amqp.HasContentType, &p.ContentType), "content_encoding": text(amqp.HasContentEncoding, &p.ContentEncoding),
		"correlation_id": text(amqp.HasCorrelationID, &p.CorrelationID), "reply_to": text(amqp.HasReplyTo, &p.ReplyTo),
		"expiration": text(amqp.HasExpiration, &p.Expiration), "message_id": text(amqp.HasMessageID, &p.MessageID),
		"type": text(amqp.HasType, &p.Type), "user_id": text(amqp.HasUserID, &p.UserID),
		"app_id": text(amqp.HasAppID, &p.AppID), "cluster_id": text(amqp.HasClusterID, &p.ClusterID),
		"delivery_mode": whole(amqp.HasDeliveryMode, &mode, 2), "priority": whole(amqp.HasPriority, &priority, math.MaxUint8),
		"timestamp": whole(amqp.HasTimestamp, &timestamp, math.MaxInt64),
	}.set(values)
	if err != nil {
		return fmt.Errorf("has a fault: %w", err)
	}
	if _, err := strconv.ParseUint(string(p.Expiration), 10, 63); err != nil && p.Flags&amqp.HasExpiration != 0 {
		return errors.New("has a fault: expiration must be a string of whole milliseconds")
	}
	p.DeliveryMode, p.Priority, p.Timestamp = uint8(mode), uint8(priority), uint64(timestamp)
	return nil
}
