package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// value parses one setting's text into its field.
type value struct {
	kind    string // the placeholder in the help
	accepts string // the choices or the range, if there are any
	set     func(text string) error
	clear   func()
}

// The kinds that are treated apart.
const (
	kindBool   = "bool"
	kindList   = "addresses"
	kindWords  = "list"
	kindRules  = "rules"
	kindSecret = "secret"
)

// separators join the items of the kinds that are lists.
var separators = map[string]string{kindList: ",", kindWords: ",", kindRules: "\n"}

func newValue[T any](field *T, kind, accepts string, parse func(string) (T, error)) value {
	return value{
		kind:    kind,
		accepts: accepts,
		clear:   func() { *field = *new(T) },
		set: func(text string) (err error) {
			*field, err = parse(strings.TrimSpace(text))
			return err
		},
	}
}

// or lets the first word, or one of its synonyms, stand for the zero value.
func (v value) or(words ...string) value {
	set := v.set
	v.accepts += ", or " + words[0]
	v.set = func(text string) error {
		if slices.Contains(words, strings.ToLower(strings.TrimSpace(text))) {
			v.clear()
			return nil
		}
		if err := set(text); err != nil {
			return fmt.Errorf("%w, or %s", err, words[0])
		}
		return nil
	}
	return v
}

func (v value) orAuto() value { return v.or("auto") }
func (v value) orOff() value  { return v.or("off", "0", "0s") }

func path(field *string) value {
	return newValue(field, "path", "", func(text string) (string, error) {
		if text == "" {
			return "", errors.New("the path is empty")
		}
		return text, nil
	})
}

func name(field *string) value {
	return newValue(field, "name", "", func(text string) (string, error) {
		if text == "" || len(text) > 255 || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			return "", fmt.Errorf("%q is not a name: use 1 to 255 bytes of printable text", text)
		}
		return text, nil
	})
}

func choice(field *string, choices ...string) value {
	accepts := strings.Join(choices, ", ")
	return newValue(field, "choice", accepts, func(text string) (string, error) {
		if !slices.Contains(choices, strings.ToLower(text)) {
			return "", fmt.Errorf("%q is not one of %s", text, accepts)
		}
		return strings.ToLower(text), nil
	})
}

func boolean(field *bool) value {
	return newValue(field, kindBool, "", func(text string) (bool, error) {
		b, err := strconv.ParseBool(text)
		if err != nil {
			return false, fmt.Errorf("%q is neither true nor false", text)
		}
		return b, nil
	})
}

func count(field *int, low, high int) value {
	return newValue(field, "number", "", func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < low || n > high {
			return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, low, high)
		}
		return n, nil
	})
}

func clusterSize(field *int) value {
	return newValue(field, "number", "1, 3 or 5", func(text string) (int, error) {
		n, _ := strconv.Atoi(text)
		if n != 1 && n != 3 && n != 5 {
			return 0, fmt.Errorf("%q is not a cluster size: use 1, 3 or 5", text)
		}
		return n, nil
	})
}

func duration(field *time.Duration, low, high time.Duration) value {
	accepts := formatDuration(low) + " to " + formatDuration(high)
	return newValue(field, "time", accepts, func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		if err != nil || d < low || d > high {
			return 0, fmt.Errorf("%q is not a valid time: use a number with ms, s, m or h, from %s", text, accepts)
		}
		return d, nil
	})
}

func formatDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

func size(field *int64, low, high int64) value {
	accepts := formatSize(low) + " to " + formatSize(high)
	return newValue(field, "size", accepts, func(text string) (int64, error) {
		n, ok := parseSize(text, low, high)
		if !ok {
			return 0, fmt.Errorf("%q is not a valid size: use one such as 1.5MiB, from %s", text, accepts)
		}
		return n, nil
	})
}

// parseSize refuses commas, because "1,5GiB" would read as 15GiB.
func parseSize(text string, low, high int64) (int64, bool) {
	n, err := humanize.ParseBytes(text)
	return int64(n), err == nil && !strings.Contains(text, ",") && n >= uint64(low) && n <= uint64(high)
}

func formatSize(n int64) string {
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(n)))
}

// Amount is a size, or a percentage of a whole that is known later.
type Amount struct {
	Bytes   int64
	Percent float64
}

// Of returns the amount in bytes.
func (a Amount) Of(wholeBytes int64) int64 {
	return a.Bytes + int64(float64(wholeBytes)*a.Percent/100)
}

func amount(field *Amount, low int64) value {
	accepts := "at least " + formatSize(low) + ", or 1% to 99%"
	return newValue(field, "size", accepts, func(text string) (Amount, error) {
		if n, ok := parseSize(text, low, 1<<62); ok {
			return Amount{Bytes: n}, nil
		}
		number, isShare := strings.CutSuffix(text, "%")
		if percent, _ := strconv.ParseFloat(strings.TrimSpace(number), 64); isShare && percent >= 1 && percent <= 99 {
			return Amount{Percent: percent}, nil
		}
		return Amount{}, fmt.Errorf("%q is not a valid amount: use a size such as 1.5GiB, %s", text, accepts)
	})
}

func address(field *string) value { return newValue(field, "address", "", parseAddress) }
func listener(field *string) value {
	return newValue(field, "address", "host:port", parseAddress).or("off")
}

func parseAddress(text string) (string, error) {
	_, port, splitErr := net.SplitHostPort(text)
	if _, err := strconv.ParseUint(port, 10, 16); splitErr != nil || err != nil {
		return "", fmt.Errorf("%q is not an address: use host:port, such as 0.0.0.0:5672", text)
	}
	return text, nil
}

func host(field *string) value {
	return newValue(field, "host", "", func(text string) (string, error) {
		if !isHost(text) {
			return "", fmt.Errorf("%q is not a host name or IP address without a port", text)
		}
		return text, nil
	})
}

func isHost(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil || text != "" && !strings.ContainsAny(text, ":/ ")
}

func peers(field *[]string) value {
	return newValue(field, kindList, "", func(text string) ([]string, error) {
		list := splitWords(text)
		for _, peer := range list {
			if _, err := parseAddress(peer); err != nil && !isHost(peer) {
				return nil, fmt.Errorf("%q is neither a host nor host:port", peer)
			}
		}
		return list, nil
	})
}

func secret(field *string) value { return newValue(field, kindSecret, "", cleanSecret) }

func secretFile(field *string) value { return newValue(field, "path", "", ReadSecret) }

// ReadSecret returns a file's text, without what editors and echo add.
func ReadSecret(file string) (string, error) {
	text, err := readText(file)
	if err != nil {
		return "", err
	}
	return cleanSecret(string(text))
}

// cleanSecret drops what editors and echo add. Its errors never quote the text.
func cleanSecret(text string) (string, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if text == "" {
		return "", errors.New("the secret is empty")
	}
	return strings.ReplaceAll(text, "\r\n", "\n"), nil
}
