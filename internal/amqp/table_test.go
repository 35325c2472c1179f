package amqp

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func TestEveryKindIsRead(t *testing.T) {
	table := Table(everyKind)
	succeeds(t, table.Validate())
	equal(t, "text", table.String(), `{t: true, b: -128, B: 255, s: -32768, u: 65535, I: -2147483648, i: 4294967295, `+
		`l: -9223372036854775808, L: -2, f: 1.5, d: -2.25, D: 12345e-2, S: "hi", x: "\x00", A: [1, void], F: {k: false}, T: 9, V: void}`)
	equal(t, "copy", table.Without(), table)
}

func TestConstructorsWriteTheWireForm(t *testing.T) {
	for name, value := range map[string]Value{
		"t": Bool(true), "s": Int16(-1 << 15), "I": Int32(-1 << 31), "l": Int64(-1 << 63), "d": Float64(-2.25),
		"S": String("hi"), "T": Timestamp(9), "V": Void(), "A": Array(Value{KindInt8, []byte{1}}, Void()),
		"F": Nested(Table{}.Append("k", Bool(false))),
	} {
		if field := (Table{}).Append(name, value); !strings.Contains(everyKind, string(field)) {
			t.Errorf("%s is written as %q", value.Kind, []byte(field))
		}
	}
}

func TestAccessorsTakeOnlyTheirKinds(t *testing.T) {
	for tags, takes := range map[string]func(Value) bool{
		"bBsuIilL": func(v Value) bool { _, ok := v.Int(); return ok },
		"fd":       func(v Value) bool { _, ok := v.Float(); return ok },
		"Sx":       func(v Value) bool { _, ok := v.Text(); return ok },
		"t":        func(v Value) bool { _, ok := v.Bool(); return ok },
		"T":        func(v Value) bool { _, ok := v.Timestamp(); return ok },
		"F":        func(v Value) bool { _, ok := v.Table(); return ok },
		"D":        func(v Value) bool { _, _, ok := v.Decimal(); return ok },
		"A":        func(v Value) bool { return len(slices.Collect(v.Elements())) > 0 },
	} {
		taken := ""
		for name, value := range Table(everyKind).All() {
			if takes(value) {
				taken += string(name)
			}
		}
		equal(t, "kinds taken", taken, tags)
	}
}

func TestAppendKeepsTheTableValid(t *testing.T) {
	table := Table{}.Append("zero", Value{}).Append("short", Value{KindInt64, []byte{1}}).Append(strings.Repeat("n", 300), Bool(true))
	succeeds(t, table.Validate())
	equal(t, "text", table.String(), "{zero: void, short: void, "+strings.Repeat("n", MaxShortString)+": true}")
}

func TestAppendToANestedTableSparesItsParent(t *testing.T) {
	parent := Table(everyKind)
	value, _ := parent.Get("F")
	nested, _ := value.Table()
	equal(t, "nested", nested.Append("n", Void()).String(), "{k: false, n: void}")
	equal(t, "parent", string(parent), everyKind)
}

func TestRepeatedNames(t *testing.T) {
	table := Table{}.Append("a", Int32(1)).Append("b", Int32(2)).Append("a", Int32(3))
	first, _ := table.Get("a")
	equal(t, "first", first, Int32(1))
	equal(t, "without", table.Without("a", "absent").String(), "{b: 2}")
	equal(t, "canonical", table.Canonical().String(), "{a: 1, a: 3, b: 2}")
}

func TestMalformedTablesAreRefused(t *testing.T) {
	for name, table := range map[string]string{
		"cut name": "\x05ab", "no tag": "\x01a", "cut number": "\x01aI\x00", "unknown tag": "\x01aZ",
		"huge string": "\x01aS\xff\xff\xff\xff", "bad element": "\x01aA\x00\x00\x00\x01Z", "bad nested": "\x01aF\x00\x00\x00\x01\x09",
	} {
		closesConnection(t, name, Table(table).Validate(), FrameError)
	}
}

func nestedTable(depth int) Table {
	value := Void()
	for level := 1; level < depth; level++ {
		if level%2 == 0 {
			value = Array(value)
		} else {
			value = Nested(Table{}.Append("n", value))
		}
	}
	return Table{}.Append("n", value)
}

func TestDepthLimit(t *testing.T) {
	succeeds(t, nestedTable(MaxTableDepth).Validate())
	closesConnection(t, "one too deep", nestedTable(MaxTableDepth+1).Validate(), FrameError)
}

func TestEquivalence(t *testing.T) {
	pair := func(first string, a Value, second string, b Value) Value {
		return Nested(Table{}.Append(first, a).Append(second, b))
	}
	classes := [][]Value{
		{Int16(7), Int32(7), Int64(7), {KindUint8, []byte{7}}},
		{Int16(-1), {KindInt8, []byte{0xff}}},
		{Int16(255), {KindUint8, []byte{0xff}}},
		{Float64(7), {KindFloat32, []byte{0x40, 0xe0, 0, 0}}},
		{Bool(true), {KindBool, []byte{9}}},
		{Bool(false)}, {String("7")}, {Timestamp(7)}, {Void()},
		{Array(Int16(1), Int16(2)), Array(Int64(1), Int32(2))},
		{Array(Int16(2), Int16(1))},
		{Array(pair("a", Int16(1), "b", Void())), Array(pair("b", Void(), "a", Int64(1)))},
	}
	for i, left := range classes {
		for j, right := range classes {
			for _, a := range left {
				for _, b := range right {
					sameBytes := bytes.Equal(Table{}.Append("v", a).Canonical(), Table{}.Append("v", b).Canonical())
					if a.Equivalent(b) != (i == j) || sameBytes != (i == j) {
						t.Errorf("%s %s against %s %s: want equivalent = %t", a.Kind, a, b.Kind, b, i == j)
					}
				}
			}
		}
	}
}

func FuzzTable(f *testing.F) {
	properties := everyProperty()
	for _, seed := range [][]byte{nil, []byte(everyKind), nestedTable(MaxTableDepth), nestedTable(MaxTableDepth + 9), properties.Append(nil)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var p Properties
		if p.Parse(data) == nil {
			equal(t, "properties written back", p.Append(nil), data)
		}
		// All of these must cope with malformed input too.
		table := Table(data)
		canonical, copied, text := table.Canonical(), table.Without(), table.String()
		if table.Validate() != nil {
			return
		}
		succeeds(t, canonical.Validate())
		equal(t, "canonical twice", canonical.Canonical(), canonical)
		equal(t, "copy", string(copied), string(table))
		for name, value := range table.All() {
			got, _ := canonical.Get(string(name))
			if first, _ := table.Get(string(name)); !got.Equivalent(first) {
				t.Fatalf("field %q, %s, of %s became %s", name, value, text, got)
			}
		}
	})
}
