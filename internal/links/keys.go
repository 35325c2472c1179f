package links

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
)

// setter checks the value of one key, and stores it.
type setter func(amqp.Value) error

type keys map[string]setter

func (k keys) set(values amqp.Table) error {
	for key, value := range values.All() {
		set, known := k[string(key)]
		if !known {
			return fmt.Errorf("unknown key %q", key)
		}
		if err := set(value); err != nil {
			return fmt.Errorf("%s %w", key, err)
		}
	}
	return nil
}

func uris(into *[]URI, vhost string) setter {
	return func(value amqp.Value) error {
		list := slices.Collect(value.Elements())
		if len(list) == 0 {
			list = append(list, value)
		}
		if len(list) > maxURIs {
			return fmt.Errorf("lists more than the limit of %d URIs", maxURIs)
		}
		for _, element := range list {
			text, _ := element.Text()
			uri, err := ParseURI(text, vhost)
			if err != nil {
				return err
			}
			*into = append(*into, uri)
		}
		return nil
	}
}

func name(into *string) setter {
	return func(value amqp.Value) (err error) {
		var ok bool
		*into, ok = value.Text()
		if !ok || len(*into) > amqp.MaxShortString {
			return fmt.Errorf("must be a string of at most %d bytes", amqp.MaxShortString)
		}
		return nil
	}
}

// optionalName is for a key whose empty value means something.
func optionalName(into **string) setter {
	return func(value amqp.Value) error {
		*into = new(string)
		return name(*into)(value)
	}
}

func boolean(into *bool) setter {
	return func(value amqp.Value) error {
		var ok bool
		*into, ok = value.Bool()
		if !ok {
			return errors.New("must be true or false")
		}
		return nil
	}
}

func number(into *int64, least, most int64) setter {
	return func(value amqp.Value) error {
		var ok bool
		*into, ok = value.Int()
		if !ok || *into < least || *into > most {
			return fmt.Errorf("must be a whole number from %d to %d", least, most)
		}
		return nil
	}
}

func oneOf(into *string, choices ...string) setter {
	return func(value amqp.Value) error {
		*into, _ = value.Text()
		if !slices.Contains(choices, *into) {
			return fmt.Errorf("must be one of %s", strings.Join(choices, ", "))
		}
		return nil
	}
}

func table(into *amqp.Table) setter {
	return func(value amqp.Value) error {
		var ok bool
		*into, ok = value.Table()
		// RabbitMQ writes an empty table as [].
		if !ok && (value.Kind != amqp.KindArray || len(value.Data) > 0) {
			return errors.New("must be an object")
		}
		return nil
	}
}

// Pace has the settings that upstreams and shovels share.
type Pace struct {
	PrefetchCount         int64
	ReconnectDelaySeconds int64
}

// DefaultPrefetch keeps a link busy over a long round trip.
const DefaultPrefetch = 4000

const maxPrefetch = 1<<16 - 1

var defaultPace = Pace{PrefetchCount: DefaultPrefetch, ReconnectDelaySeconds: 5}

func (p *Pace) addKeys(k keys) keys {
	k["prefetch-count"] = number(&p.PrefetchCount, 0, maxPrefetch)
	k["reconnect-delay"] = number(&p.ReconnectDelaySeconds, 0, 1<<31-1)
	k["ack-mode"] = oneOf(new(string), "on-confirm", "on-publish", "no-ack") // all run as on-confirm
	return k
}

// Window is the most messages in flight.
func (p Pace) Window() int {
	if p.PrefetchCount == 0 {
		return maxPrefetch
	}
	return int(p.PrefetchCount)
}

// LongestPause is where the backoff between attempts stops growing.
func (p Pace) LongestPause() time.Duration {
	return time.Duration(max(p.ReconnectDelaySeconds, 1)) * time.Second
}
