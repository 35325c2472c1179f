package filter

import (
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

type tokenKind int

const (
	endToken     tokenKind = iota
	symbolToken            // an operator or punctuation
	wordToken              // a keyword, a function or a field
	literalToken           // a number, a string or a binary
)

type token struct {
	kind    tokenKind
	text    string
	literal value
}

const delimited = `\[(?:[^\[\]]|\[\[|\]\])*\]`

// The patterns of tokens. A field may have a section before a dot, and brackets round its name.
var (
	binaryPattern = regexp.MustCompile(`^0[xX][0-9a-fA-F]*`)
	numberPattern = regexp.MustCompile(`^(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?`)
	stringPattern = regexp.MustCompile(`^(?:'(?:[^']|'')*'|"(?:[^"]|"")*")`)
	wordPattern   = regexp.MustCompile(`^(?:(?:[a-zA-Z]+(?:[-_](?:properties|annotations))?\.)?(?:[\pL_$][\pL\d_$]*|` + delimited + `))`)
	symbolPattern = regexp.MustCompile(`^(?:<>|!=|<=|>=|[-+*/%=<>(),])`)
)

func tokenize(sql string) (tokens []token, err error) {
	for {
		sql = strings.TrimLeftFunc(sql, unicode.IsSpace)
		if sql == "" {
			return tokens, nil
		}
		if len(tokens) == MaxSQLTokens {
			return nil, fmt.Errorf("it has more than %d tokens", MaxSQLTokens)
		}
		next, err := readToken(sql)
		if err != nil {
			return nil, err
		}
		tokens, sql = append(tokens, next), sql[len(next.text):]
	}
}

func readToken(sql string) (token, error) {
	if text := binaryPattern.FindString(sql); text != "" {
		data, err := hex.DecodeString(text[2:])
		if err != nil {
			return token{}, errors.New("a binary needs two digits for each byte")
		}
		return token{literalToken, text, string(data)}, nil
	}
	if text := numberPattern.FindString(sql); text != "" {
		return readNumber(text)
	}
	if text := stringPattern.FindString(sql); text != "" {
		quote := text[:1]
		return token{literalToken, text, strings.ReplaceAll(text[1:len(text)-1], quote+quote, quote)}, nil
	}
	if text := wordPattern.FindString(sql); text != "" {
		return token{kind: wordToken, text: text}, nil
	}
	if text := symbolPattern.FindString(sql); text != "" {
		return token{kind: symbolToken, text: text}, nil
	}
	return token{}, fmt.Errorf("cannot read it from %.20q on", sql)
}

func readNumber(text string) (token, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return token{literalToken, text, n}, nil
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return token{}, fmt.Errorf("the number %.20s is out of range", text)
	}
	return token{literalToken, text, f}, nil
}
