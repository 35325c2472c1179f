package schema

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Describe gives a sorted line for each value that a version stores: its path,
// its kind and the options of its tag.
func (s Schema) Describe(version uint32) ([]string, error) {
	d := describer{Schema: s, version: version}
	for _, r := range s.Records {
		if r.Since < 1 || r.Since > s.Newest {
			d.fault(r.Name, "it needs a version from 1 to %d", s.Newest)
		}
		if r.Since <= version {
			d.value(r.Name, r.Type, nil)
		}
	}
	slices.Sort(d.lines)
	return d.lines, errors.Join(d.faults...)
}

type describer struct {
	Schema
	version uint32
	within  []reflect.Type // the structs on the way to the current value
	lines   []string
	faults  []error
}

func (d *describer) fault(path, format string, args ...any) {
	d.faults = append(d.faults, fmt.Errorf("%s: %s", path, fmt.Sprintf(format, args...)))
}

func (d *describer) value(path string, t reflect.Type, options []string) {
	add := func(kind string) {
		d.lines = append(d.lines, strings.Join(append([]string{path + ":", kind}, options...), " "))
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		d.value(path, t.Elem(), append(options, "nullable"))
	case d.encodesItself(t):
		add("self-encoded")
	case slices.Contains(d.within, t):
		add("recursive")
	case kind == reflect.Struct:
		add("record")
		d.record(path, t)
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		add("bytes")
	case kind == reflect.Slice:
		add("list")
		d.value(path+"[]", t.Elem(), nil)
	case kind == reflect.Array:
		add(fmt.Sprint("array of ", t.Len()))
		d.value(path+"[]", t.Elem(), nil)
	case kind == reflect.Map:
		add("map by " + t.Key().Kind().String())
		d.value(path+"[]", t.Elem(), nil)
	case kind == reflect.Int || kind == reflect.Uint:
		add(kind.String() + "64")
	default:
		add(kind.String())
	}
}

func (d *describer) encodesItself(t reflect.Type) bool {
	methods := map[Encoding][]string{CBOR: {"MarshalCBOR", "MarshalBinary"}, JSON: {"MarshalJSON", "MarshalText"}}
	return slices.ContainsFunc(methods[d.Encoding], func(name string) bool {
		_, has := reflect.PointerTo(t).MethodByName(name)
		return has
	})
}

// field is one key of an encoded struct.
type field struct {
	name    string
	kind    reflect.Type
	options []string
	since   uint32
}

func (d *describer) record(path string, t reflect.Type) {
	d.within = append(d.within, t)
	stored := map[string]bool{}
	for _, f := range d.fields(path, t, 1) {
		at := path + "." + f.name
		if stored[f.name] {
			d.fault(at, "two fields have this name, so the encoder drops one or both")
		}
		stored[f.name] = true
		if wanted := omissions(f.kind); f.since > 1 && !slices.ContainsFunc(f.options, func(o string) bool { return slices.Contains(wanted, o) }) {
			d.fault(at, "an older build cannot read it even when it is zero, so its %s tag needs %s", d.Encoding, strings.Join(wanted, " or "))
		}
		if f.since <= d.version {
			d.value(at, f.kind, f.options)
		}
	}
	d.within = d.within[:len(d.within)-1]
}

// omissions are the options that leave out an unused field of this type. An
// empty list that is not nil is not zero, and a struct is never empty.
func omissions(t reflect.Type) []string {
	switch t.Kind() {
	case reflect.Slice, reflect.Map:
		return []string{"omitempty"}
	case reflect.Struct, reflect.Array:
		return []string{"omitzero"}
	default:
		return []string{"omitempty", "omitzero"}
	}
}

// fields flattens embedded structs, as the encoders do.
func (d *describer) fields(path string, t reflect.Type, since uint32) (fields []field) {
	for f := range t.Fields() {
		// The CBOR encoder falls back on a JSON tag.
		tag := cmp.Or(f.Tag.Get(string(d.Encoding)), f.Tag.Get(string(JSON)))
		parts := strings.Split(tag, ",")
		name, options := parts[0], slices.Sorted(slices.Values(parts[1:]))
		version := max(since, d.since(path, f))
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case tag == "-":
		case f.Anonymous && name == "" && inner.Kind() == reflect.Struct:
			fields = append(fields, d.fields(path, inner, version)...)
		case f.IsExported() || f.Anonymous && inner.Kind() == reflect.Struct || f.Name == "_" && tag != "":
			fields = append(fields, field{cmp.Or(name, f.Name), f.Type, options, version})
		}
	}
	return fields
}

func (d *describer) since(path string, f reflect.StructField) uint32 {
	text, tagged := f.Tag.Lookup("since")
	if !tagged {
		return 1
	}
	version, err := strconv.ParseUint(text, 10, 32)
	if err != nil || version < 2 || version > uint64(d.Newest) {
		d.fault(path+"."+f.Name, "since:%q is no version after the first that this build has", text)
	}
	return uint32(version)
}
