package command

import (
	"reflect"
	"strconv"

	"github.com/warren-broker/warren/internal/amqp"
)

// MachineVersion is the newest behaviour of the state machine that this build has.
const MachineVersion = 2

// CheckInForce refuses a command that an older member of the cluster could not read.
func CheckInForce(c Command, inForce uint32) *amqp.Error {
	if inForce >= MachineVersion {
		return nil
	}
	if needs := Since(c); needs > inForce {
		return NotInForce(needs, inForce)
	}
	return nil
}

// NotInForce is the refusal of what only a later machine version can do.
func NotInForce(needs, inForce uint32) *amqp.Error {
	return amqp.ChannelError(amqp.PreconditionFailed,
		"this needs machine version %d, and the cluster runs version %d: finish the upgrade on every node first", needs, inForce)
}

// Since is the first machine version that has a command's op and every field that it sets.
func Since(c Command) uint32 {
	return max(opTable[c.Op()].since, sinceFields(reflect.ValueOf(c)))
}

func sinceFields(v reflect.Value) (version uint32) {
	switch v.Kind() {
	case reflect.Pointer:
		return sinceFields(v.Elem())
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Struct {
			for i := range v.Len() {
				version = max(version, sinceFields(v.Index(i)))
			}
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); !field.IsZero() {
				version = max(version, sinceTag(v.Type().Field(i)), sinceFields(field))
			}
		}
	}
	return version
}

func sinceTag(field reflect.StructField) uint32 {
	text, tagged := field.Tag.Lookup("since")
	if !tagged {
		return 0
	}
	version, _ := strconv.ParseUint(text, 10, 32) // the schema's test checks the tags
	return uint32(version)
}
