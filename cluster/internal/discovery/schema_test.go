package discovery

import (
	"testing"

	"github.com/warren-broker/warren/internal/test/schema"
)

func TestTheReleasedCardKeepsItsSchema(t *testing.T) {
	records := []schema.Record{schema.Of[Card]("card", 1)}
	schema.Schema{File: "card.txt", Encoding: schema.JSON, Newest: 1, Records: records}.Check(t)
}
