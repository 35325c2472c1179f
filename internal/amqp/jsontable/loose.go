package jsontable

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// Bool is a boolean that may come in quotes, as rabbitmqadmin sends it.
type Bool bool

// UnmarshalJSON takes true and false in any letter case.
func (b *Bool) UnmarshalJSON(data []byte) error {
	switch string(bytes.ToLower(bytes.Trim(data, `"`))) {
	case "true":
		*b = true
	case "false":
		*b = false
	case "null":
	default:
		return fmt.Errorf("%.40s is not true or false", data)
	}
	return nil
}

// Int is a whole number that may come in quotes, or end in ".0".
type Int int64

// UnmarshalJSON leaves the number as it is for null.
func (n *Int) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	parsed, err := strconv.ParseInt(strings.TrimSuffix(strings.Trim(string(data), `"`), ".0"), 10, 64)
	if err != nil {
		return fmt.Errorf("%.40s is not a whole number", data)
	}
	*n = Int(parsed)
	return nil
}

// Tags is a list of words that may come as one string with commas.
type Tags []string

// MarshalJSON writes a list, never null.
func (t Tags) MarshalJSON() ([]byte, error) { return json.Marshal(append([]string{}, t...)) }

// UnmarshalJSON drops blanks around and between the words.
func (t *Tags) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	parts := make([]string, 1)
	if json.Unmarshal(data, &parts[0]) != nil && json.Unmarshal(data, &parts) != nil {
		return fmt.Errorf("tags must be a list of strings or one string, not %.40s", data)
	}
	*t = Tags{}
	for tag := range strings.SplitSeq(strings.Join(parts, ","), ",") {
		tag = strings.TrimSpace(tag)
		if tag != "" {
			*t = append(*t, tag)
		}
	}
	return nil
}
