package amqp

import (
	"errors"
	"reflect"
	"testing"
)

func equal[V any](t testing.TB, what string, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func succeeds(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func closesConnection(t testing.TB, what string, err error, code ReplyCode) {
	t.Helper()
	if e, ok := errors.AsType[*Error](err); !ok || e.Code != code || e.Scope != ScopeConnection {
		t.Fatalf("%s: got %v, want a connection error %s", what, err, code)
	}
}

// payloadOf strips the framing from one whole frame.
func payloadOf(frame []byte) []byte { return frame[framePrefixBytes : len(frame)-1] }

// everyKind has one field of each type, named for its tag.
const everyKind = "\x01tt\x01" + "\x01bb\x80" + "\x01BB\xff" + "\x01ss\x80\x00" + "\x01uu\xff\xff" +
	"\x01II\x80\x00\x00\x00" + "\x01ii\xff\xff\xff\xff" + "\x01ll\x80\x00\x00\x00\x00\x00\x00\x00" +
	"\x01LL\xff\xff\xff\xff\xff\xff\xff\xfe" + "\x01ff\x3f\xc0\x00\x00" + "\x01dd\xc0\x02\x00\x00\x00\x00\x00\x00" +
	"\x01DD\x02\x00\x00\x30\x39" + "\x01SS\x00\x00\x00\x02hi" + "\x01xx\x00\x00\x00\x01\x00" +
	"\x01AA\x00\x00\x00\x03b\x01V" + "\x01FF\x00\x00\x00\x04\x01kt\x00" + "\x01TT\x00\x00\x00\x00\x00\x00\x00\x09" + "\x01VV"

func everyProperty() Properties {
	return Properties{
		Flags:       ^unknownFlags,
		ContentType: []byte("text/plain"), ContentEncoding: []byte("gzip"), Headers: Table{}.Append("k", String("v")),
		DeliveryMode: 2, Priority: 7, CorrelationID: []byte("correlation"), ReplyTo: []byte("replies"),
		Expiration: []byte("60000"), MessageID: []byte("id"), Timestamp: 1700000000, Type: []byte("type"),
		UserID: []byte("guest"), AppID: []byte("app"), ClusterID: []byte("cluster"),
	}
}
