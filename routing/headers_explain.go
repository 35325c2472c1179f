package routing

import (
	"fmt"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
)

// maxListedConditions keeps the reason for a binding with very many conditions readable.
const maxListedConditions = 5

func explainHeaders(arguments, headers amqp.Table) (bool, string) {
	mode, err := parseMatchMode(arguments)
	if err != nil {
		return false, err.Text + "."
	}
	byName := map[string][]amqp.Value{}
	for name, value := range headers.All() {
		byName[string(name)] = append(byName[string(name)], value)
	}
	var met, unmet []string
	note := ""
	for name, want := range arguments.All() {
		if !mode.isCondition(name) {
			if string(name) != matchArgument {
				note = " Arguments that start with x- count only under all-with-x and any-with-x."
			}
			continue
		}
		if ok, clause := explainCondition(string(name), want, byName[string(name)]); ok {
			met = append(met, clause)
		} else {
			unmet = append(unmet, clause)
		}
	}
	matches, reason := headersVerdict(mode, met, unmet)
	return matches, reason + note
}

func headersVerdict(mode matchMode, met, unmet []string) (bool, string) {
	none := len(met)+len(unmet) == 0
	switch {
	case none && mode.any:
		return false, "The binding needs any one of its conditions but has none, so no message matches."
	case none:
		return true, "The binding has no conditions, so every message matches."
	case mode.any && len(met) > 0:
		return true, "The binding needs any one of its conditions, and " + listClauses(met) + "."
	case mode.any:
		return false, "The binding needs any one of its conditions, but " + listClauses(unmet) + "."
	case len(unmet) == 0:
		return true, "The binding needs all of its conditions, and " + listClauses(met) + "."
	default:
		return false, "The binding needs all of its conditions, but " + listClauses(unmet) + "."
	}
}

func listClauses(clauses []string) string {
	if extra := len(clauses) - maxListedConditions; extra > 0 {
		return fmt.Sprintf("%s; and %d more", strings.Join(clauses[:maxListedConditions], "; "), extra)
	}
	return strings.Join(clauses, "; ")
}

// explainCondition judges one condition by the values of the headers with its name.
func explainCondition(name string, want amqp.Value, values []amqp.Value) (bool, string) {
	if len(values) == 0 {
		return false, fmt.Sprintf("the message has no header %q", name)
	}
	if want.Kind == amqp.KindVoid {
		return true, fmt.Sprintf("the header %q is present", name)
	}
	for _, value := range values {
		if bytesAsText(value).Equivalent(bytesAsText(want)) {
			return true, fmt.Sprintf("the header %q is %s", name, describe(value))
		}
	}
	return false, fmt.Sprintf("the header %q is %s where the binding has %s", name, describe(values[0]), describe(want))
}

// describe names a value's type too, because values that print alike may still differ.
func describe(value amqp.Value) string {
	if text, ok := value.Text(); ok {
		return fmt.Sprintf("the text %q", text)
	}
	if _, ok := value.Int(); ok {
		return "the number " + value.String()
	}
	if f, ok := value.Float(); ok {
		return fmt.Sprintf("the floating-point number %v", f)
	}
	if _, ok := value.Bool(); ok {
		return "the boolean " + value.String()
	}
	if value.Kind == amqp.KindVoid {
		return "void"
	}
	return fmt.Sprintf("the %s %s", value.Kind, value)
}
