package filter

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// SQL makes the filter amqp:sql-filter from its text.
func SQL(sql string) (Filter, error) {
	if !utf8.ValidString(sql) {
		return Filter{}, errors.New("it is not UTF-8")
	}
	if utf8.RuneCountInString(sql) > MaxSQLLength {
		return Filter{}, fmt.Errorf("it has more than %d characters", MaxSQLLength)
	}
	tokens, err := tokenize(sql)
	if err != nil {
		return Filter{}, err
	}
	p := parser{tokens: tokens}
	e := p.disjunction()
	if len(p.tokens) > 0 {
		p.unexpected("the end")
	}
	return Filter{e}, p.err
}

// parser descends from the operator that binds least. After its first error it
// has no tokens left. The limit on those bounds its depth.
type parser struct {
	tokens []token
	err    error
}

func (p *parser) fail(err error) expression {
	p.tokens, p.err = nil, cmp.Or(p.err, err)
	return constant(nil)
}

func (p *parser) unexpected(want string) expression {
	if len(p.tokens) == 0 {
		return p.fail(fmt.Errorf("expected %s at the end", want))
	}
	return p.fail(fmt.Errorf("expected %s, not %.20q", want, p.tokens[0].text))
}

func (p *parser) peek() token {
	if len(p.tokens) == 0 {
		return token{}
	}
	return p.tokens[0]
}

// takeAny takes the next token if it is one of these keywords or symbols, and returns that, or "".
func (p *parser) takeAny(texts ...string) string {
	text := strings.ToUpper(p.peek().text)
	if !slices.Contains(texts, text) {
		return ""
	}
	p.tokens = p.tokens[1:]
	return text
}

func (p *parser) take(text string) bool { return p.takeAny(text) != "" }

func (p *parser) expect(text string) {
	if !p.take(text) {
		p.unexpected(text)
	}
}

func (p *parser) disjunction() expression {
	e := p.conjunction()
	for p.take("OR") {
		e = logical(e, p.conjunction(), true)
	}
	return e
}

func (p *parser) conjunction() expression {
	e := p.negation()
	for p.take("AND") {
		e = logical(e, p.negation(), false)
	}
	return e
}

func (p *parser) negation() expression {
	if p.take("NOT") {
		return not(p.negation())
	}
	return p.predicate()
}

func (p *parser) predicate() expression {
	left := p.sum()
	if operator := p.takeAny("=", "<>", "!=", "<", "<=", ">", ">="); operator != "" {
		return binary(compare, operator, left, p.sum())
	}
	is := p.take("IS")
	negated := p.take("NOT")
	var e expression
	switch {
	case is:
		p.expect("NULL")
		e = func(m *message) value { return left(m) == nil }
	case p.take("LIKE"):
		e = p.like(left)
	case p.take("IN"):
		e = in(left, p.list())
	case p.take("BETWEEN"):
		low := binary(compare, ">=", left, p.sum())
		p.expect("AND")
		e = logical(low, binary(compare, "<=", left, p.sum()), false)
	case negated:
		return p.unexpected("LIKE, IN or BETWEEN")
	default:
		return left
	}
	if negated {
		return not(e)
	}
	return e
}

func binary(apply func(operator string, a, b value) value, operator string, left, right expression) expression {
	return func(m *message) value { return apply(operator, left(m), right(m)) }
}

func (p *parser) sum() expression { return p.chain(p.product, "+", "-") }

func (p *parser) product() expression { return p.chain(p.signed, "*", "/", "%") }

func (p *parser) chain(operand func() expression, operators ...string) expression {
	e := operand()
	for operator := p.takeAny(operators...); operator != ""; operator = p.takeAny(operators...) {
		e = binary(calculate, operator, e, operand())
	}
	return e
}

func (p *parser) signed() expression {
	if sign := p.takeAny("+", "-"); sign != "" {
		return binary(calculate, sign, constant(int64(0)), p.signed())
	}
	return p.primary()
}

var keywords = []string{"AND", "OR", "NOT", "IS", "NULL", "LIKE", "ESCAPE", "IN", "BETWEEN"}

func (p *parser) primary() expression {
	switch next := p.peek(); {
	case p.take("("):
		e := p.disjunction()
		p.expect(")")
		return e
	case p.take("TRUE"):
		return constant(true)
	case p.take("FALSE"):
		return constant(false)
	case next.kind == literalToken:
		p.tokens = p.tokens[1:]
		return constant(next.literal)
	case next.kind != wordToken || slices.Contains(keywords, strings.ToUpper(next.text)):
		return p.unexpected("a value")
	default:
		p.tokens = p.tokens[1:]
		if p.peek().text == "(" {
			return p.call(next.text, p.list())
		}
		return p.field(next.text)
	}
}

func (p *parser) list() (elements []expression) {
	p.expect("(")
	if p.take(")") {
		return nil
	}
	for more := true; more; more = p.take(",") {
		elements = append(elements, p.sum())
	}
	p.expect(")")
	return elements
}

func in(left expression, elements []expression) expression {
	return func(m *message) value {
		v := left(m)
		if v == nil {
			return nil
		}
		return slices.ContainsFunc(elements, func(e expression) bool { return compare("=", v, e(m)) == true })
	}
}

var textFunctions = map[string]func(string) string{"LOWER": strings.ToLower, "UPPER": strings.ToUpper}

func (p *parser) call(name string, arguments []expression) expression {
	switch upper := strings.ToUpper(name); {
	case upper == "UTC" && len(arguments) == 0:
		return func(m *message) value { return m.nowMillis }
	case upper == "EXISTS" && len(arguments) == 1:
		return func(m *message) value { return arguments[0](m) != nil }
	case textFunctions[upper] != nil && len(arguments) == 1:
		change := textFunctions[upper]
		return onText(arguments[0], func(text string) value { return change(text) })
	default:
		return p.fail(fmt.Errorf("there is no function %.20s with %d arguments", name, len(arguments)))
	}
}

func onText(e expression, apply func(string) value) expression {
	return func(m *message) value {
		if text, ok := e(m).(string); ok {
			return apply(text)
		}
		return nil
	}
}

var sections = map[string]func(name string) (expression, error){
	"h": headerField, "header": headerField, "p": propertyField, "properties": propertyField,
	"a": applicationField, "application-properties": applicationField, "": applicationField,
	"m": annotationField, "message-annotations": annotationField,
}

var unbracket = strings.NewReplacer("[[", "[", "]]", "]")

func (p *parser) field(word string) expression {
	section, name, qualified := strings.Cut(word, ".")
	if !qualified || word[0] == '[' {
		section, name = "", word
	}
	if name[0] == '[' {
		name = unbracket.Replace(name[1 : len(name)-1])
	}
	lookUp := sections[strings.ReplaceAll(section, "_", "-")]
	if lookUp == nil {
		return p.fail(fmt.Errorf("there is no section '%.30s': put a name with a dot in brackets", section))
	}
	e, err := lookUp(name)
	if err != nil {
		return p.fail(err)
	}
	return e
}

func (p *parser) text() string {
	text, ok := p.peek().literal.(string)
	if !ok {
		p.unexpected("a string")
		return ""
	}
	p.tokens = p.tokens[1:]
	return text
}

// like makes a regular expression, which never backtracks.
func (p *parser) like(left expression) expression {
	pattern, escape := p.text(), ""
	if p.take("ESCAPE") {
		escape = p.text()
		if utf8.RuneCountInString(escape) != 1 {
			return p.fail(errors.New("ESCAPE takes one character"))
		}
	}
	var source strings.Builder
	escaped := false
	for _, r := range pattern {
		switch c := string(r); {
		case !escaped && c == escape:
			escaped = true
		case !escaped && c == "%":
			source.WriteString(".*")
		case !escaped && c == "_":
			source.WriteString(".")
		default:
			source.WriteString(regexp.QuoteMeta(c))
			escaped = false
		}
	}
	compiled, err := regexp.Compile("(?s)^" + source.String() + "$")
	if err != nil || escaped {
		return p.fail(fmt.Errorf("the pattern %.20q is malformed", pattern))
	}
	return onText(left, func(text string) value { return compiled.MatchString(text) })
}
