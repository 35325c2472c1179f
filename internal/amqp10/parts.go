package amqp10

// SectionStart is how a section begins, of which the rest may not have arrived.
type SectionStart struct {
	Type        Descriptor
	PrefixBytes int    // up to the content
	Bytes       uint64 // in all
	kind        Kind
}

// ReadSectionStart returns false unless data begins with a descriptor and the code and size of a value.
func ReadSectionStart(data []byte) (s SectionStart, ok bool) {
	rest := data
	for descriptors := 0; len(rest) > 0 && rest[0] == codeDescribed; descriptors++ {
		var descriptor Value
		descriptor, rest, _ = ReadValue(rest[1:])
		if descriptors == 0 {
			s.Type = descriptorOf(descriptor)
		} else {
			s.kind = KindDescribed
		}
	}
	if len(rest) == 0 || kinds[rest[0]] == KindUnknown {
		return s, false
	}
	code, size := rest[0], uint64(fixedBytes[rest[0]>>4])
	rest, ok = rest[1:], true
	if code >= codeBinary8 {
		size, rest, ok = readSize(code, rest)
	}
	if s.kind == KindUnknown {
		s.kind = kinds[code]
	}
	s.PrefixBytes = len(data) - len(rest)
	s.Bytes = uint64(s.PrefixBytes) + size
	return s, ok
}

// IsBody tells whether the section is one of a body.
func (s SectionStart) IsBody() bool { return s.Type.isBody() }

// IsData tells whether the section has a binary that is the whole body, unless another follows.
func (s SectionStart) IsData() bool { return s.Type == DataType && s.kind == KindBinary }

// CheckAfter refuses a section that may not follow one of the last type, or that holds the wrong kind.
func (s SectionStart) CheckAfter(last Descriptor) *Error {
	kind := s.Type
	if kind < HeaderType || kind > FooterType {
		return Errorf(DecodeError, "a message has bytes that are no section")
	}
	repeats := kind == last && (kind == DataType || kind == SequenceType)
	if !repeats && (kind <= last || kind.isBody() && last.isBody()) {
		return Errorf(DecodeError, "section 0x%x of a message may not follow section 0x%x", uint64(kind), uint64(last))
	}
	if kind != ValueType && s.kind != KindNull && s.kind != sectionKinds[kind-HeaderType] {
		return Errorf(DecodeError, "section 0x%x of a message holds the wrong type", uint64(kind))
	}
	return nil
}

// SplitHead cuts the start of a message before its body. The body is nil if it has not begun.
func SplitHead(start []byte) (head, body []byte) {
	for rest := start; ; {
		s, ok := ReadSectionStart(rest)
		switch {
		case ok && s.IsBody():
			return start[:len(start)-len(rest)], rest
		case !ok || s.Bytes > uint64(len(rest)):
			return start, nil
		}
		rest = rest[s.Bytes:]
	}
}
