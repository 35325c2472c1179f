package queue

import (
	"math/rand/v2"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

func TestWindowAgreesWithAListOfKeys(t *testing.T) {
	for _, limits := range []WindowLimits{{Size: 1}, {Size: 1500}, {Size: 1500, TTL: 900}, {Size: 50, TTL: 40}} {
		random := rand.New(rand.NewPCG(2, 0))
		var w Window
		var now command.Millis
		type addition struct {
			place int64
			at    command.Millis
		}
		latest, added := map[Key]addition{}, int64(0)
		for step := range 10_000 {
			now += command.Millis(random.IntN(2))
			if step%3000 == 2999 {
				now += 800
				w = reload(t, w.Freeze())
			}
			key := KeyOf(amqp.Int64(random.Int64N(2 * limits.Size)))
			last, seen := latest[key]
			want := seen && added-last.place < limits.Size && (limits.TTL == 0 || now <= last.at+limits.TTL)
			if w.Has(key, limits, now) != want || int64(w.Len()) > limits.Size {
				t.Fatalf("%+v, step %d: want %v, with %d keys", limits, step, want, w.Len())
			}
			if !want {
				w.Add(key, limits, now)
				added++
				latest[key] = addition{added, now}
			}
		}
	}
}

func TestKeysFollowValuesAndNotTheirEncodings(t *testing.T) {
	one := KeyOf(amqp.Int64(1))
	if KeyOf(amqp.Int16(1)) != one || KeyOf(amqp.String("1")) == one || KeyOf(amqp.String(string(amqp.Int64(1).AppendCanonical(nil)))) == one {
		t.Error("an integer's key")
	}
	if KeyOf(amqp.String("a")) != KeyOf(amqp.Value{Kind: amqp.KindBytes, Data: []byte("a")}) || KeyOf(amqp.Void()) != (Key{}) {
		t.Error("a text's key, or a void's")
	}
}
