package wire

import (
	"math"

	"github.com/fxamacker/cbor/v2"
)

// AMQP names need not be UTF-8, so strings are stored as bytes. Sorted keys
// make equal values encode equally on every replica.
var (
	encoding = must(cbor.EncOptions{
		Sort:          cbor.SortCoreDeterministic,
		String:        cbor.StringToByteString,
		NilContainers: cbor.NilContainerAsEmpty,
	}.EncMode())
	decoding = must(cbor.DecOptions{
		ByteStringToString: cbor.ByteStringToStringAllowed,
		MaxArrayElements:   math.MaxInt32,
		ExtraReturnErrors:  cbor.ExtraDecErrorUnknownField,
	}.DecMode())
)

// Marshal encodes a record that is too rare to deserve a hand-written format.
// Field names are part of the format. It panics on a type that CBOR cannot
// hold, which no input can cause.
func Marshal(record any) []byte { return must(encoding.Marshal(record)) }

// Unmarshal decodes what Marshal wrote, into memory of its own. An unknown
// field is an error: it was written by a newer build.
func Unmarshal(data []byte, record any) error { return decoding.Unmarshal(data, record) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
