package definitions

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/jsontable"
)

// upstreamKeys has the check of each key of a federation upstream.
var upstreamKeys = map[string]func(amqp.Value) error{
	"uri":                   checkURIs,
	"exchange":              shortText,
	"queue":                 shortText,
	"consumer-tag":          shortText,
	"max-hops":              wholeNumber(math.MaxInt16),
	"prefetch-count":        wholeNumber(math.MaxUint16),
	"reconnect-delay":       wholeNumber(math.MaxInt32),
	"expires":               wholeNumber(math.MaxInt64),
	"message-ttl":           wholeNumber(math.MaxInt64),
	"trust-user-id":         boolean,
	"bind-nowait":           boolean,
	"ack-mode":              oneOf("on-confirm", "on-publish", "no-ack"),
	"queue-type":            oneOf("classic", "quorum"),
	"resource-cleanup-mode": oneOf("default", "never"),
	"channel-use-mode":      oneOf("multiple", "single"),
}

func checkUpstream(value json.RawMessage) error {
	var upstream jsontable.Table
	if err := upstream.UnmarshalJSON(value); err != nil {
		return errors.New("the value must be an object with a uri")
	}
	if _, found := amqp.Table(upstream).Get("uri"); !found {
		return errors.New("uri is missing")
	}
	return checkUpstreamKeys(amqp.Table(upstream))
}

func checkUpstreamSet(value json.RawMessage) error {
	var members []jsontable.Table
	if err := json.Unmarshal(value, &members); err != nil || members == nil {
		return errors.New("the value must be a list of objects that each name an upstream")
	}
	for i, member := range members {
		if err := checkSetMember(amqp.Table(member)); err != nil {
			return fmt.Errorf("member %d: %w", i+1, err)
		}
	}
	return nil
}

func checkSetMember(member amqp.Table) error {
	name, _ := member.Get("upstream")
	if err := shortText(name); err != nil {
		return fmt.Errorf("upstream %w", err)
	}
	if _, found := member.Get("uri"); found {
		return errors.New("a set cannot override uri")
	}
	return checkUpstreamKeys(member.Without("upstream"))
}

func checkUpstreamKeys(upstream amqp.Table) error {
	for key, value := range upstream.All() {
		check, known := upstreamKeys[string(key)]
		if !known {
			return fmt.Errorf("unknown key %q", key)
		}
		if err := check(value); err != nil {
			return fmt.Errorf("%s %w", key, err)
		}
	}
	return nil
}

// checkURIs never quotes a URI, which may hold a password.
func checkURIs(value amqp.Value) error {
	uris := slices.Collect(value.Elements())
	if len(uris) == 0 {
		uris = append(uris, value)
	}
	for _, uri := range uris {
		text, _ := uri.Text()
		if parsed, err := url.Parse(text); err != nil || parsed.Opaque != "" || parsed.Scheme != "amqp" && parsed.Scheme != "amqps" {
			return errors.New("must be an amqp:// or amqps:// URI, or a list of them")
		}
	}
	return nil
}

func shortText(value amqp.Value) error {
	if text, ok := value.Text(); !ok || len(text) > amqp.MaxShortString {
		return fmt.Errorf("must be a string of at most %d bytes", amqp.MaxShortString)
	}
	return nil
}

func boolean(value amqp.Value) error {
	if _, ok := value.Bool(); !ok {
		return errors.New("must be true or false")
	}
	return nil
}

func wholeNumber(limit int64) func(amqp.Value) error {
	return func(value amqp.Value) error {
		if n, ok := value.Int(); !ok || n < 0 || n > limit {
			return fmt.Errorf("must be a whole number from 0 to %d", limit)
		}
		return nil
	}
}

func oneOf(choices ...string) func(amqp.Value) error {
	return func(value amqp.Value) error {
		if text, _ := value.Text(); !slices.Contains(choices, text) {
			return fmt.Errorf("must be one of %s", strings.Join(choices, ", "))
		}
		return nil
	}
}
