package filter

import (
	"cmp"
	"math"
	"math/big"

	proto "github.com/warren-broker/warren/internal/amqp10"
)

// value is nil for unknown, or a bool, an int64, a float64 or a string. A
// timestamp is its milliseconds, and a binary or a uuid is its bytes.
type value any

func valueOf(v proto.Value) value {
	switch v.Kind() {
	case proto.KindBool:
		b, _ := v.Bool()
		return b
	case proto.KindSigned, proto.KindUnsigned:
		if n, fits := v.Int(); fits {
			return n
		}
		n, _ := v.Uint()
		return float64(n)
	case proto.KindFloat:
		f, _ := v.Float()
		return f
	case proto.KindTimestamp:
		millis, _ := v.Timestamp()
		return millis
	case proto.KindChar:
		field, _ := v.Field()
		return string(field.Data)
	case proto.KindString, proto.KindSymbol, proto.KindBinary, proto.KindUUID, proto.KindDecimal:
		return string(v.Data())
	default:
		return nil
	}
}

func constant(v value) expression { return func(*message) value { return v } }

func asFloat(v value) (float64, bool) {
	if n, ok := v.(int64); ok {
		return float64(n), true
	}
	f, ok := v.(float64)
	return f, ok
}

func both[T any](a, b value) (x, y T, ok bool) {
	x, first := a.(T)
	y, second := b.(T)
	return x, y, first && second
}

// order tells how two values of like types compare.
func order(a, b value) (sign int, ok bool) {
	if x, y, ok := both[int64](a, b); ok {
		return cmp.Compare(x, y), true
	}
	if x, y, ok := both[string](a, b); ok {
		return cmp.Compare(x, y), true
	}
	x, first := asFloat(a)
	y, second := asFloat(b)
	return cmp.Compare(x, y), first && second && !math.IsNaN(x) && !math.IsNaN(y)
}

func compare(operator string, a, b value) value {
	if a == nil || b == nil {
		return nil
	}
	sign, ordered := order(a, b)
	equal := a == b || ordered && sign == 0
	switch operator {
	case "=":
		return equal
	case "<>", "!=":
		return !equal
	case "<":
		return ordered && sign < 0
	case "<=":
		return ordered && sign <= 0
	case ">":
		return ordered && sign > 0
	default:
		return ordered && sign >= 0
	}
}

// calculate keeps integers exact while they fit. A quotient is always a float.
func calculate(operator string, a, b value) value {
	if x, y, ok := both[int64](a, b); ok && operator != "/" {
		return calculateExactly(operator, x, y)
	}
	x, first := asFloat(a)
	y, second := asFloat(b)
	switch {
	case !first || !second:
		return nil
	case operator == "+":
		return x + y
	case operator == "-":
		return x - y
	case operator == "*":
		return x * y
	case operator == "/" && y != 0:
		return x / y
	default:
		return nil
	}
}

func calculateExactly(operator string, a, b int64) value {
	x, y := big.NewInt(a), big.NewInt(b)
	switch {
	case operator == "+":
		x.Add(x, y)
	case operator == "-":
		x.Sub(x, y)
	case operator == "*":
		x.Mul(x, y)
	case b == 0:
		return nil
	default:
		x.Rem(x, y)
	}
	if x.IsInt64() {
		return x.Int64()
	}
	f, _ := x.Float64()
	return f
}

// logical is OR if true decides, and AND if false does, with three values.
func logical(left, right expression, decides bool) expression {
	return func(m *message) value {
		a := left(m)
		if a == decides {
			return decides
		}
		b := right(m)
		switch {
		case b == decides:
			return decides
		case a == !decides && b == !decides:
			return !decides
		default:
			return nil
		}
	}
}

func not(e expression) expression {
	return func(m *message) value {
		if b, ok := e(m).(bool); ok {
			return !b
		}
		return nil
	}
}
