package definitions

import (
	"encoding/json"

	"github.com/warren-broker/warren/internal/links"
)

func checkUpstream(value json.RawMessage) error {
	_, err := links.ParseUpstream(value, "")
	return err
}

func checkUpstreamSet(value json.RawMessage) error {
	_, err := links.ParseSet(value)
	return err
}

func checkShovel(value json.RawMessage) error {
	shovel, err := links.ParseShovel(value)
	if err != nil {
		return err
	}
	return shovel.CheckEnds()
}

func checkMigration(value json.RawMessage) error {
	_, err := links.ParseMigration(value, "")
	return err
}
