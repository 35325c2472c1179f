package amqp

import "fmt"

// Kind is the type tag of a field value.
type Kind byte

// The tags follow RabbitMQ's errata, as clients do, rather than the specification.
const (
	KindBool      Kind = 't'
	KindInt8      Kind = 'b'
	KindUint8     Kind = 'B'
	KindInt16     Kind = 's'
	KindUint16    Kind = 'u'
	KindInt32     Kind = 'I'
	KindUint32    Kind = 'i'
	KindInt64     Kind = 'l'
	KindFloat32   Kind = 'f'
	KindFloat64   Kind = 'd'
	KindDecimal   Kind = 'D'
	KindString    Kind = 'S'
	KindBytes     Kind = 'x'
	KindArray     Kind = 'A'
	KindTable     Kind = 'F'
	KindTimestamp Kind = 'T'
	KindVoid      Kind = 'V'

	// KindSpecInt64 is the specification's tag for KindInt64, which py-amqp sends.
	KindSpecInt64 Kind = 'L'
)

// lengthPrefixed is the size of the kinds whose data follows a 32-bit length.
const lengthPrefixed = -1

// kinds has an empty name at every unknown tag.
var kinds = [256]struct {
	name      string
	sizeBytes int
}{
	KindBool:      {"bool", 1},
	KindInt8:      {"byte", 1},
	KindUint8:     {"unsignedbyte", 1},
	KindInt16:     {"short", 2},
	KindUint16:    {"unsignedshort", 2},
	KindInt32:     {"signedint", 4},
	KindUint32:    {"unsignedint", 4},
	KindInt64:     {"long", 8},
	KindSpecInt64: {"long", 8},
	KindFloat32:   {"float", 4},
	KindFloat64:   {"double", 8},
	KindDecimal:   {"decimal", 5},
	KindString:    {"longstr", lengthPrefixed},
	KindBytes:     {"binary", lengthPrefixed},
	KindArray:     {"array", lengthPrefixed},
	KindTable:     {"table", lengthPrefixed},
	KindTimestamp: {"timestamp", 8},
	KindVoid:      {"void", 0},
}

func (k Kind) known() bool { return kinds[k].name != "" }

// String gives the name that RabbitMQ's error texts use for the type.
func (k Kind) String() string {
	if !k.known() {
		return fmt.Sprintf("unknown (0x%02x)", byte(k))
	}
	return kinds[k].name
}
