package auth

import (
	"cmp"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
)

// attributeNames are those that RabbitMQ spells out. Any other goes by its number.
var attributeNames = map[string]string{
	"2.5.4.3":                    "CN",
	"2.5.4.4":                    "SN",
	"2.5.4.5":                    "SERIALNUMBER",
	"2.5.4.6":                    "C",
	"2.5.4.7":                    "L",
	"2.5.4.8":                    "ST",
	"2.5.4.10":                   "O",
	"2.5.4.11":                   "OU",
	"2.5.4.12":                   "TITLE",
	"2.5.4.42":                   "GIVENNAME",
	"2.5.4.43":                   "INITIALS",
	"2.5.4.44":                   "GENERATIONQUALIFIER",
	"2.5.4.65":                   "PSEUDONYM",
	"0.9.2342.19200300.100.1.1":  "UID",
	"0.9.2342.19200300.100.1.25": "DC",
	"1.2.840.113549.1.9.1":       "EMAILADDRESS",
}

// distinguishedName spells a subject as RabbitMQ does, so that imported users
// match. The standard library writes DC, UID and e-mail addresses in hex.
func distinguishedName(rawSubject []byte) string {
	var subject pkix.RDNSequence
	if _, err := asn1.Unmarshal(rawSubject, &subject); err != nil {
		return ""
	}
	var parts []string
	for _, set := range slices.Backward(subject) {
		var attributes []string
		for _, attribute := range set {
			value, isText := attribute.Value.(string)
			if !isText {
				return ""
			}
			number := attribute.Type.String()
			attributes = append(attributes, cmp.Or(attributeNames[number], number)+"="+escapeAttribute(value))
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ",")
}

// escapeAttribute follows RFC 4514, and takes its option of hex for all that is not printable ASCII.
func escapeAttribute(value string) string {
	var escaped []byte
	for i, b := range []byte(value) {
		switch {
		case b < ' ' || b > '~':
			escaped = fmt.Appendf(escaped, `\%02X`, b)
		case strings.IndexByte(`"+,;<>\`, b) >= 0, b == '#' && i == 0, b == ' ' && (i == 0 || i == len(value)-1):
			escaped = append(escaped, '\\', b)
		default:
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}
