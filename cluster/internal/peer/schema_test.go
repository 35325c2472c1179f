package peer

import (
	"testing"

	"github.com/warren-broker/warren/internal/test/schema"
)

func TestTheReleasedEnvelopesKeepTheirSchema(t *testing.T) {
	records := []schema.Record{
		schema.Of[hello]("hello", 1), schema.Of[welcome]("welcome", 1),
		schema.Of[request[struct{}]]("request", 1), schema.Of[response[struct{}]]("response", 1),
	}
	schema.Schema{File: "envelopes.txt", Encoding: schema.JSON, Newest: 1, Records: records}.Check(t)
}
