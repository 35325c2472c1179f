package command

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/warren-broker/warren/internal/test/schema"
	"github.com/warren-broker/warren/internal/wire"
)

// An old node stops at a command with an op or a field that it does not know.
func TestReleasedCommandsKeepTheirSchema(t *testing.T) {
	s := schema.Schema{File: "commands.txt", Encoding: schema.CBOR, Newest: MachineVersion}
	for op := range opTable {
		empty, err := Decode(op, wire.Marshal(struct{}{}))
		if err != nil {
			t.Fatal(err)
		}
		s.Records = append(s.Records, schema.Record{Name: fmt.Sprint("op", uint8(op)), Type: reflect.TypeOf(empty), Since: Since(empty)})
	}
	s.Check(t)
}
