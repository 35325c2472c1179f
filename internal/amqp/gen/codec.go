package main

import (
	"fmt"
	"strings"
)

// wireTypes has, for each type in the table, the Go that holds, reads and writes it.
var wireTypes = map[string]struct{ goType, read, write, zero string }{
	"bit":       {goType: "bool"},
	"octet":     {"uint8", "r.uint8()", "append(dst, %s)", "0"},
	"short":     {"uint16", "r.uint16()", "binary.BigEndian.AppendUint16(dst, %s)", "0"},
	"code":      {"ReplyCode", "ReplyCode(r.uint16())", "binary.BigEndian.AppendUint16(dst, uint16(%s))", "0"},
	"long":      {"uint32", "r.uint32()", "binary.BigEndian.AppendUint32(dst, %s)", "0"},
	"longlong":  {"uint64", "r.uint64()", "binary.BigEndian.AppendUint64(dst, %s)", "0"},
	"shortstr":  {"string", "string(r.shortString())", "appendShortString(dst, %s)", `""`},
	"shortview": {"[]byte", "r.shortString()", "appendShortString(dst, %s)", `""`},
	"longstr":   {"string", "string(r.longString())", "appendLongString(dst, %s)", `""`},
	"table":     {"Table", "r.table()", "appendLongString(dst, []byte(%s))", `""`},
}

type field struct{ name, wireType string }

func (f field) reserved() bool { return f.name == "_" }

func parseFields(list string) []field {
	var fields []field
	for spec := range strings.FieldsSeq(list) {
		name, wireType, _ := strings.Cut(spec, ":")
		fields = append(fields, field{goName(name), wireType})
	}
	return fields
}

const methodTemplate = `// %[1]s is the method %[2]s.
type %[1]s struct{%[3]s}

// ID implements Method.
func (*%[1]s) ID() MethodID { return %[1]sID }

// Decode implements Method.
func (m *%[1]s) Decode(payload []byte) error {
r := reader{rest: payload}
id := MethodID(r.uint32())
%[4]sreturn r.endMethod(id, %[1]sID, %[5]s)
}

// AppendFrame implements Method.
func (m *%[1]s) AppendFrame(dst []byte, channel uint16) []byte {
start := len(dst)
dst = beginMethod(dst, channel, %[1]sID)
%[6]sreturn endFrame(dst, start)
}

`

func methodSource(name string, fields []field) string {
	var members, reads, writes strings.Builder
	table := "nil"
	for _, f := range fields {
		if !f.reserved() {
			fmt.Fprintf(&members, "\n%s %s", f.name, wireTypes[f.wireType].goType)
		}
		if f.wireType == "table" {
			table = "m." + f.name
		}
	}
	for len(fields) > 0 {
		// Neighbouring bits share an octet. No method has two such runs, or one longer than eight.
		bits := 0
		for bits < len(fields) && fields[bits].wireType == "bit" {
			bits++
		}
		if bits > 0 {
			writeBits(&reads, &writes, fields[:bits])
		} else {
			writeField(&reads, &writes, fields[0])
		}
		fields = fields[max(bits, 1):]
	}
	return fmt.Sprintf(methodTemplate, goName(name), name, &members, &reads, table, &writes)
}

func writeField(reads, writes *strings.Builder, f field) {
	wire := wireTypes[f.wireType]
	target, source := "m."+f.name, "m."+f.name
	if f.reserved() {
		target, source = "_", wire.zero
	}
	fmt.Fprintf(reads, "%s = %s\n", target, wire.read)
	fmt.Fprintf(writes, "dst = "+wire.write+"\n", source)
}

func writeBits(reads, writes *strings.Builder, bits []field) {
	if len(bits) == 1 && bits[0].reserved() {
		writeField(reads, writes, field{"_", "octet"})
		return
	}
	reads.WriteString("bits := r.uint8()\n")
	var terms []string
	for position, f := range bits {
		fmt.Fprintf(reads, "m.%s = bits&(1<<%d) != 0\n", f.name, position)
		terms = append(terms, fmt.Sprintf("bit(m.%s, %d)", f.name, position))
	}
	fmt.Fprintf(writes, "dst = append(dst, %s)\n", strings.Join(terms, "|"))
}
