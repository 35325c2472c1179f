package api

import (
	"fmt"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// The first page takes its count from the machine, and a sorted one from walking the list.
func TestAPageKnowsTheLengthOfItsList(t *testing.T) {
	t.Parallel()
	node := testcluster.Start(t, 1).Nodes[0]
	admin := guestOf(t, node)
	admin.must("PUT", "vhosts/empty", "{}")
	for i := range 4 {
		queue := fmt.Sprint("q", i)
		admin.must("PUT", "queues/%2F/"+queue, `{"durable":true}`)
		channel := node.Channel()
		for _, from := range []string{queue, queue, "amq.rabbitmq.reply-to"} {
			if _, err := channel.Consume(from, "", true, false, false, false, nil); err != nil {
				t.Fatal(err)
			}
		}
		if i == 3 {
			_ = channel.Close() // the counts below show that it did
		}
	}
	for list, want := range map[string]int{
		"connections": 4, "channels": 3, "consumers": 6, "queues": 4, "exchanges": 14,
		"vhosts/%2F/connections": 4, "vhosts/empty/channels": 0, "consumers/%2F": 6, "exchanges/empty": 7, "connections/username/guest": 4,
	} {
		for _, order := range []string{"", "&sort_reverse=true"} {
			admin.expect("GET", list+"?page=1&page_size=1"+order, "", 200, fmt.Sprintf(`"page_count":%d,"page_size":1,"total_count":%[1]d,`, want))
		}
	}
	admin.expect("GET", "queues?page=2&page_size=3&columns=name", "", 200, `"total_count":4,"items":[{"name":"q3"}]`)
	admin.expect("GET", "queues?page=3&page_size=3", "", 400, "page_out_of_range")
}
