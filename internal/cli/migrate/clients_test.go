package migrate

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-broker/warren/internal/links"
)

func TestANewConnectionCountsOnlyIfItIsAClient(t *testing.T) {
	const connection = `"vhost": "v", "name": "10.0.0.1:4000 -> 10.0.0.2:5672", "user": "app"`
	for name, c := range map[string]struct {
		description string // which RabbitMQ gives after five seconds
		want        int
	}{
		"an application":           {`[{` + connection + `, "protocol": "AMQP 0-9-1"}]`, 1},
		"one never described":      {`[]`, 1},
		"a link with a kept login": {`[{` + connection + `, "user_provided_name": "` + links.MigrationConnection + `"}]`, 0},
		"a shovel inside RabbitMQ": {`[{` + connection + `, "protocol": "Direct 0-9-1"}]`, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				read := func(_ context.Context, path string, out any) error {
					answer := `[]`
					if strings.Contains(path, "disable_stats=true") {
						answer = `[{` + connection + `}]`
					} else if time.Since(began) >= 5*time.Second {
						answer = c.description
					}
					return json.Unmarshal([]byte(answer), out)
				}
				clients, err := readClients(t.Context(), read, []string{"v"})
				if err != nil || len(clients) != c.want {
					t.Errorf("got %v, %v; want %d clients", clients, err, c.want)
				}
			})
		})
	}
}
