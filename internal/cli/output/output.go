// Package output prints tables and JSON in which users' text cannot act on a terminal.
//
// It imports nothing of the project.
package output

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"
)

// acts reports whether a terminal would obey the character, and not show it.
func acts(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxASCII && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Line makes text safe to show on one line: control characters and bytes that
// are not UTF-8 become escapes such as \n and \x1b.
func Line(text string) string { return escape(text, "") }

// Text is Line, but keeps line feeds and tabs.
func Text(text string) string { return escape(text, "\n\t") }

func escape(text, keep string) string {
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 || acts(r) && !strings.ContainsRune(keep, r) {
			safe.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			safe.WriteString(text[:size])
		}
		text = text[size:]
	}
	return safe.String()
}

// Table prints aligned columns under a header, which may be nil.
func Table(w io.Writer, header []string, rows [][]string) error {
	buffered := bufio.NewWriter(w)
	table := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	if header != nil {
		rows = append([][]string{header}, rows...)
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Line(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	return buffered.Flush()
}

// JSON prints an indented value. A json.RawMessage keeps its order and its numbers.
func JSON(w io.Writer, value any) error { return encode(w, value, "  ") }

// JSONLine prints a value on one line.
func JSONLine(w io.Writer, value any) error { return encode(w, value, "") }

func encode(w io.Writer, value any, indent string) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// JSON itself escapes only what is below the space. The rest can occur only inside strings.
	safe := make([]byte, 0, encoded.Len())
	for _, r := range encoded.String() {
		if r > '~' && acts(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	_, err := w.Write(safe)
	return err
}
