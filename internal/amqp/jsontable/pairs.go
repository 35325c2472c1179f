package jsontable

import (
	"bytes"
	"encoding/json"
)

// PairsAsObject turns a list of [name, value] pairs, which is how rabbitmqctl
// exports some objects, into an object. Any other JSON comes back as it is.
func PairsAsObject(data []byte) []byte {
	var pairs [][]json.RawMessage
	if !bytes.HasPrefix(data, []byte("[")) || json.Unmarshal(data, &pairs) != nil {
		return data
	}
	object := map[string]json.RawMessage{}
	for _, pair := range pairs {
		var name string
		if len(pair) != 2 || json.Unmarshal(pair[0], &name) != nil {
			return data
		}
		object[name] = pair[1]
	}
	encoded, _ := json.Marshal(object) // its parts were just decoded
	return encoded
}
