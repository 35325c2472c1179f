package filter

import (
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	proto "github.com/warren-broker/warren/internal/amqp10"
)

const now = 1_700_000_000_000

func sample() []byte {
	header := proto.NewList(nil, proto.HeaderType)
	annotations := proto.NewMap(header.Bool(true).End(), proto.MessageAnnotationsType)
	properties := proto.NewList(annotations.Symbol("x-opt-a").Uint(1).End(), proto.PropertiesType)
	properties.Ulong(7).Binary([]byte("ab")).Null().String("50% off").Null().Null().Symbol("text/plain").Null().Null().Timestamp(now - 500)
	application := proto.NewMap(properties.End(), proto.ApplicationPropertiesType)
	application.String("n").Ubyte(10).String("price").Value(proto.FromField(amqp.Float64(2.5))).String("urgent").Bool(true)
	return application.String("it's").String("größe").String("a.b]").String("&p:").String("long").String(strings.Repeat("a", 5000)).End()
}

var matches = map[string]bool{
	"n = 10 and price < 3":                      true,
	"n = 10.0 AND n <> 11 AND n != '10'":        true,
	"n * 2 + 1 = 21 AND n / 4 = price":          true,
	"n % 3 = 1 AND -n = 0 - 10 AND n-1 = 9":     true,
	"9223372036854775807 + n > 9.2e18":          true,
	"n / 0 IS NULL AND n % 0 IS NULL":           true,
	"urgent AND NOT (n < 5) AND urgent = TRUE":  true,
	"n = 1 OR n = 10 AND price = 2.5":           true,
	"n IN (1, 5 + 5) AND n NOT IN ('10')":       true,
	"n BETWEEN 1 AND 10":                        true,
	"[it's] LIKE 'gr__e' AND [a.b]]] = \"&p:\"": true,
	"p.subject LIKE '50!% %' ESCAPE '!'":        true,
	"p.subject NOT LIKE '5.%'":                  true,
	"h.priority = 4 AND header.durable":         true,
	"properties.message_id = 7":                 true,
	"p.[content-type] = 'text/plain'":           true,
	"p.user_id = 0x6162 AND m.[x-opt-a] = 1":    true,
	"p.creation_time > UTC() - 1000":            true,
	"UPPER(a.[it's]) LIKE 'GRÖ%'":               true,
	"missing IS NULL AND NOT EXISTS(missing)":   true,
	"missing = 1 OR urgent":                     true,
	"NOT (missing = 1 AND FALSE)":               true,

	"missing = 1":          false,
	"NOT missing = 1":      false,
	"missing NOT IN (1)":   false,
	"missing NOT LIKE '%'": false,
	"n > 'a'":              false,
	"n":                    false,
	"N = 10":               false,

	"long LIKE '" + strings.Repeat("%_", 500) + "b'": false,
}

var malformed = []string{
	"", "n =", "n = 1)", "(n = 1", "n NOT 1", "'open", "0x1", "1e999 = n", "n = NULL", "n LIKE 1", "n LIKE 'a!' ESCAPE '!'", "n LIKE 'a' ESCAPE ''",
	"p.nothing = 1", "z.n = 1", "NOW() > 1", "n ; 1", "\xff", strings.Repeat("(", MaxSQLTokens+1), "'" + strings.Repeat("a", MaxSQLLength) + "' = n",
}

func TestSQL(t *testing.T) {
	for sql, want := range matches {
		f, err := SQL(sql)
		if err != nil || Match([]Filter{f}, sample(), now) != want {
			t.Errorf("%.60s: want %v, and the error is %v", sql, want, err)
		}
	}
	for _, sql := range malformed {
		if _, err := SQL(sql); err == nil {
			t.Errorf("%.60q is accepted", sql)
		}
	}
}

func TestFieldFilters(t *testing.T) {
	for _, c := range []struct {
		build func(proto.Value) (Filter, error)
		name  string
		value proto.Value
		want  bool
	}{
		{Properties, "subject", proto.String("&p:50"), true},
		{Properties, "subject", proto.String("&s:off"), true},
		{Properties, "subject", proto.String("off"), false},
		{Properties, "to", proto.String("&p:"), false},
		{Properties, "to", proto.Value{}, true},
		{ApplicationProperties, "n", proto.FromField(amqp.Int64(10)), true},
		{ApplicationProperties, "n", proto.String("10"), false},
		{ApplicationProperties, "a.b]", proto.String("&&p:"), true},
	} {
		fields := proto.NewMap(nil, 0)
		f, err := c.build(fields.Symbol(c.name).Value(c.value).Done())
		if err != nil || Match([]Filter{f}, sample(), now) != c.want {
			t.Errorf("%s against %q: want %v, and the error is %v", c.name, c.value.Data(), c.want, err)
		}
	}
	fields := proto.NewMap(nil, 0)
	for range MaxFields + 1 {
		fields.Symbol("to").Null()
	}
	if _, err := Properties(fields.Done()); err == nil {
		t.Error("too many fields are accepted")
	}
}

// FuzzSQL checks that a condition and its negation never both hold.
func FuzzSQL(f *testing.F) {
	for sql := range matches {
		f.Add(sql)
	}
	for _, sql := range malformed {
		f.Add(sql)
	}
	head := sample()
	f.Fuzz(func(t *testing.T, sql string) {
		condition, err := SQL(sql)
		if err != nil {
			return
		}
		if negation, err := SQL("NOT (" + sql + ")"); err == nil && Match([]Filter{condition, negation}, head, now) {
			t.Fatal("both hold")
		}
	})
}
