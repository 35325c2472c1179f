package stomp

import (
	"bytes"
	"math"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
)

const (
	// maxHeadBytes bounds a frame, apart from the body of a SEND.
	maxHeadBytes = 64 << 10

	// maxConnectBytes bounds the frame of a client that has not logged in. It leaves room for a token.
	maxConnectBytes = 32 << 10

	maxHeaders = 256
)

var commands = []string{"SEND", "ACK", "NACK", "SUBSCRIBE", "UNSUBSCRIBE", "BEGIN", "COMMIT", "ABORT", "DISCONNECT", "CONNECT", "STOMP"}

type pieceKind uint8

const (
	gap      pieceKind = iota // line ends between frames, which are heartbeats
	head                      // parser.frame: all of a frame, or what comes before the body of a SEND
	bodyPart                  // with more to follow
	bodyEnd
)

// piece is as much of a frame as can be handled at once.
type piece struct {
	kind pieceKind
	size int // in the input
	body []byte
}

// parser cuts a client's input into pieces, so that no body is ever in memory at once.
type parser struct {
	version version
	limit   int // of a head
	frame   frame

	scanned   int // of a head that is incomplete
	inBody    bool
	bodyBytes int64 // still to come, or -1 if the first NUL ends the body
}

// restart forgets the frame that is being read.
func (p *parser) restart() { p.scanned, p.inBody = 0, false }

// next returns amqp.ErrNeedMore if data holds no piece. It must then be given the same bytes, with more.
func (p *parser) next(data []byte) (piece, error) {
	switch {
	case len(data) == 0:
		return piece{}, amqp.ErrNeedMore
	case p.inBody:
		return p.nextOfBody(data)
	case data[0] == '\n' || data[0] == '\r':
		return piece{kind: gap, size: len(data) - len(bytes.TrimLeft(data, "\r\n"))}, nil
	}
	p.frame.headers = p.frame.headers[:0]
	command, err := commandOf(data)
	if err != nil {
		return piece{}, err
	}
	p.frame.command = command
	size, err := p.measureHead(data)
	if err != nil {
		return piece{}, err
	}
	if err := p.readHeaders(string(data[:size])); err != nil {
		return piece{}, err
	}
	if command == "SEND" {
		err = p.beginBody()
	}
	return piece{kind: head, size: size}, err
}

// commandOf refuses at once, and quotes little: the input may be another protocol's login.
func commandOf(data []byte) (string, error) {
	const longest = len("UNSUBSCRIBE\r\n")
	line, _, whole := bytes.Cut(data[:min(len(data), longest)], []byte("\n"))
	line = bytes.TrimSuffix(line, []byte("\r"))
	for _, command := range commands {
		if whole && string(line) == command {
			return command, nil
		}
		if !whole && strings.HasPrefix(command, string(line)) {
			return "", amqp.ErrNeedMore
		}
	}
	return "", malformed("%q is not a command of STOMP", line)
}

// measureHead finds the blank line of a SEND, or the NUL of another frame.
func (p *parser) measureHead(data []byte) (size int, err error) {
	isSend := p.frame.command == "SEND"
	for i := max(p.scanned, len(p.frame.command)); i < min(len(data), p.limit); i++ {
		if data[i] == 0 && isSend {
			return 0, malformed("SEND has a NUL before the blank line that ends its headers")
		}
		if data[i] == 0 || isSend && data[i] == '\n' && (data[i-1] == '\n' || data[i-1] == '\r' && data[i-2] == '\n') {
			p.scanned = 0
			return i + 1, nil
		}
	}
	if len(data) >= p.limit {
		return 0, malformed("the headers of %s are larger than %d bytes", p.frame.command, p.limit)
	}
	p.scanned = len(data)
	return 0, amqp.ErrNeedMore
}

func (p *parser) readHeaders(text string) error {
	_, text, _ = strings.Cut(strings.TrimSuffix(text, "\x00"), "\n")
	for count := 1; ; count++ {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		line = strings.TrimSuffix(line, "\r")
		if line == "" {
			break
		}
		if count > maxHeaders {
			return malformed("%s has more than %d headers", p.frame.command, maxHeaders)
		}
		h, err := p.readHeader(line, count)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(p.frame.headers, func(earlier header) bool { return earlier.name == h.name }) {
			p.frame.headers = append(p.frame.headers, h)
		}
	}
	if strings.TrimSpace(text) != "" {
		return malformed("%s has a body, which only SEND may have", p.frame.command)
	}
	return nil
}

// readHeader quotes nothing in its errors, as the line may hold a password.
func (p *parser) readHeader(line string, number int) (header, error) {
	name, value, found := strings.Cut(line, ":")
	if !found || name == "" {
		return header{}, malformed("header %d of %s is not of the form name:value", number, p.frame.command)
	}
	if p.frame.command == "CONNECT" {
		return header{name, value}, nil
	}
	if p.version == v10 {
		return header{name, strings.TrimLeft(value, " ")}, nil // its specification pads its own examples
	}
	plainName, nameOK := unescape(name)
	plainValue, valueOK := unescape(value)
	switch {
	case nameOK && valueOK:
		return header{plainName, plainValue}, nil
	case p.frame.command == "STOMP": // clients differ on whether it has escapes
		return header{name, value}, nil
	}
	return header{}, malformed(`header %d of %s has a backslash that is not part of \n, \r, \c or \\`, number, p.frame.command)
}

func (p *parser) beginBody() (err error) {
	p.inBody, p.bodyBytes = true, -1
	if length, given := p.frame.lookUp("content-length"); given {
		p.bodyBytes, err = header{"content-length", length}.number(0, math.MaxInt64)
	}
	return err
}

func (p *parser) nextOfBody(data []byte) (piece, error) {
	end := -1
	switch {
	case p.bodyBytes < 0:
		end = bytes.IndexByte(data, 0)
	case p.bodyBytes < int64(len(data)):
		end = int(p.bodyBytes)
	default:
		p.bodyBytes -= int64(len(data))
	}
	if end < 0 {
		return piece{kind: bodyPart, size: len(data), body: data}, nil
	}
	if data[end] != 0 {
		return piece{}, malformed("no NUL follows the body: content-length must count its bytes, not its characters")
	}
	p.inBody = false
	return piece{kind: bodyEnd, size: end + 1, body: data[:end]}, nil
}

func malformed(format string, args ...any) error {
	return amqp.ConnectionError(amqp.FrameError, format, args...)
}
