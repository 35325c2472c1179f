package auth

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"
)

// The names are what RabbitMQ 4.2.5 makes of such attributes.
func TestSubjectsAreSpelledAsInRabbitMQ(t *testing.T) {
	type set = pkix.RelativeDistinguishedNameSET
	attribute := func(value any, number ...int) pkix.AttributeTypeAndValue {
		return pkix.AttributeTypeAndValue{Type: number, Value: value}
	}
	usual := func(number int, value any) set { return set{attribute(value, 2, 5, 4, number)} }
	directory := func(number int, value string) set { return set{attribute(value, 0, 9, 2342, 19200300, 100, 1, number)} }
	for want, subject := range map[string]pkix.RDNSequence{
		"EMAILADDRESS=b@example.com,CN=billing,UID=u1,DC=example,DC=com": {
			directory(25, "com"), directory(25, "example"), directory(1, "u1"), usual(3, "billing"),
			{attribute("b@example.com", 1, 2, 840, 113549, 1, 9, 1)},
		},
		`2.5.4.17=8000,2.5.4.9=Main 1,L=a=b,ST=Z\C3\BCrich`: {usual(8, "Zürich"), usual(7, "a=b"), usual(9, "Main 1"), usual(17, "8000")},
		`CN=\#one\ ,O=\ a#\"\<\>\;\\\+\,`:                   {usual(10, ` a#"<>;\+,`), usual(3, "#one ")},
		"OU=Apps+CN=billing,O=Shop":                         {usual(10, "Shop"), append(usual(11, "Apps"), usual(3, "billing")...)},
	} {
		raw, err := asn1.Marshal(subject)
		if got := distinguishedName(raw); got != want {
			t.Errorf("got %s, want %s (%v)", got, want, err)
		}
	}
}
