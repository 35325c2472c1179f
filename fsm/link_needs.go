package fsm

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/command"
)

// This file reads the link parameters of version 1, to find what they do without a
// login. Package links cannot: the rise must come out the same in every later build.

// linkNeed is one thing that a link does in this cluster without a login.
type linkNeed struct {
	vhost  string
	access command.Access
	kind   string // "queue", "exchange", or empty if it may be any of them
	name   string
}

// linkKeys is an object in a parameter's value.
type linkKeys map[string]any

func (v *vhost) needsOf(p command.Parameter) (needs []linkNeed) {
	var keys linkKeys
	_ = json.Unmarshal(p.Value, &keys) // a set is a list, and has none
	switch p.Component {
	case "shovel":
		return slices.Concat(keys.sourceNeed().at(keys["src-uri"], "/"), keys.destNeed().at(keys["dest-uri"], "/"))
	case "federation-upstream":
		return linkNeed{access: read}.at(keys["uri"], v.Name) // policies choose what it reads
	case "federation-upstream-set":
		var members []linkKeys
		_ = json.Unmarshal(p.Value, &members) // checked when it was set
		for _, member := range members {
			if member["exchange"] != nil || member["queue"] != nil {
				upstream, _ := member["upstream"].(string)
				needs = append(needs, v.needsOf(v.parameters.get(pairKey("federation-upstream", upstream)))...)
			}
		}
	}
	return needs
}

func (k linkKeys) sourceNeed() linkNeed {
	if queue, _ := k["src-queue"].(string); queue != "" {
		return linkNeed{access: read, kind: "queue", name: queue}
	}
	exchange, _ := k["src-exchange"].(string)
	return linkNeed{access: read, kind: "exchange", name: exchange}
}

func (k linkKeys) destNeed() linkNeed {
	queue, _ := k["dest-queue"].(string)
	exchange, hasExchange := k["dest-exchange"].(string)
	if queue == "" && !hasExchange {
		return linkNeed{access: write} // each message keeps its own exchange
	}
	return linkNeed{access: write, kind: "exchange", name: exchange}
}

// at repeats a need for each URI, of one or a list, that has neither host nor login.
func (need linkNeed) at(uris any, defaultVHost string) (needs []linkNeed) {
	list, isList := uris.([]any)
	if !isList {
		list = []any{uris}
	}
	for _, uri := range list {
		text, _ := uri.(string)
		if vhost, isAnonymous := anonymousVHost(text, defaultVHost); isAnonymous {
			need.vhost = vhost
			needs = append(needs, need)
		}
	}
	return needs
}

func anonymousVHost(uri, defaultVHost string) (vhost string, isAnonymous bool) {
	_, rest, isURI := strings.Cut(strings.TrimSpace(uri), "://")
	rest, _, _ = strings.Cut(rest, "?")
	authority, path, hasPath := strings.Cut(rest, "/")
	hasHost := authority != "" && !strings.HasSuffix(authority, "@")
	user, _, _ := strings.Cut(strings.TrimSuffix(authority, "@"), ":")
	switch {
	case !isURI || hasHost || user != "":
		return "", false
	case !hasPath:
		return defaultVHost, true
	default:
		return cmp.Or(percentDecoded(path), "/"), true
	}
}

func percentDecoded(text string) string {
	parts := strings.Split(text, "%")
	for i := 1; i < len(parts); i++ {
		digits := min(len(parts[i]), 2)
		decoded, _ := hex.DecodeString(parts[i][:digits]) // checked when it was set
		parts[i] = string(decoded) + parts[i][digits:]
	}
	return strings.Join(parts, "")
}
