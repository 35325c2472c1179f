package amqp

import (
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"
)

// randomMethods gives every method once, with random fields.
func randomMethods(random *rand.Rand) []Method {
	var methods []Method
	for class := range MethodID(100) {
		for number := range MethodID(130) {
			if m := newMethod(class<<16 | number); m != nil {
				randomize(reflect.ValueOf(m).Elem(), random)
				methods = append(methods, m)
			}
		}
	}
	return methods
}

func randomize(method reflect.Value, random *rand.Rand) {
	for _, field := range method.Fields() {
		text := strconv.Itoa(random.Int())
		switch field.Interface().(type) {
		case bool:
			field.SetBool(random.IntN(2) == 0)
		case string:
			field.SetString(text)
		case []byte:
			field.SetBytes([]byte(text))
		case Table:
			field.SetBytes(Table{}.Append(text, Void()))
		default:
			field.SetUint(random.Uint64())
		}
	}
}

func TestEveryMethodRoundTrips(t *testing.T) {
	for seed := range uint64(10) {
		methods := randomMethods(rand.New(rand.NewPCG(seed, 0)))
		equal(t, "methods", len(methods), 66)
		for _, m := range methods {
			frame, _, err := ParseFrame(m.AppendFrame([]byte{0}, 7)[1:], MinFrameMax)
			succeeds(t, err)
			equal(t, "id", PeekMethodID(frame.Payload), m.ID())
			decoded, err := DecodeMethod(frame.Payload)
			succeeds(t, err)
			equal(t, m.ID().String(), decoded, m)
		}
	}
}

func TestMethodsOfTheWrongLengthAreRefused(t *testing.T) {
	for _, m := range randomMethods(rand.New(rand.NewPCG(1, 0))) {
		payload := payloadOf(m.AppendFrame(nil, 1))
		for end := range payload {
			_, err := DecodeMethod(payload[:end])
			closesConnection(t, m.ID().String()+" cut short", err, FrameError)
		}
		closesConnection(t, m.ID().String()+" with an extra byte", m.Decode(append(payload, 0)), FrameError)
	}
}

func TestBadMethodsAreRefused(t *testing.T) {
	_, err := DecodeMethod([]byte{0, 60, 3, 231})
	closesConnection(t, "unknown method", err, NotImplemented)
	_, err = DecodeMethod(payloadOf((&QueueDeclare{Arguments: Table("\x01aZ")}).AppendFrame(nil, 1)))
	closesConnection(t, "bad table", err, FrameError)
	closesConnection(t, "another method", new(BasicAck).Decode(payloadOf(new(BasicReject).AppendFrame(nil, 1))), FrameError)
}

func TestDecodedArgumentsOutliveTheBuffer(t *testing.T) {
	sent := QueueDeclare{Queue: "jobs", Arguments: Table(everyKind)}
	payload := payloadOf(sent.AppendFrame(nil, 1))
	var got QueueDeclare
	succeeds(t, got.Decode(payload))
	clear(payload)
	equal(t, "method", got, sent)
}

func TestMethodNames(t *testing.T) {
	equal(t, "known", BasicGetOKID.String(), "basic.get-ok")
	equal(t, "unknown", MethodID(60<<16|999).String(), "method 999 of class 60")
}

func FuzzMethod(f *testing.F) {
	for _, m := range randomMethods(rand.New(rand.NewPCG(1, 0))) {
		f.Add(payloadOf(m.AppendFrame(nil, 1)))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		m, err := DecodeMethod(payload)
		if err != nil {
			return
		}
		again, err := DecodeMethod(payloadOf(m.AppendFrame(nil, 1)))
		succeeds(t, err)
		equal(t, "decoded again", again, m)
	})
}
