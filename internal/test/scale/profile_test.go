//go:build linux

package scale

import (
	"bytes"
	"flag"
	"os"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/warren-broker/warren/internal/cli/bench"
)

var profilePath = flag.String("profile", "", "where BenchmarkProfile writes its profile")

// BenchmarkProfile records all three nodes under common workloads, for the compiler to optimise by.
func BenchmarkProfile(b *testing.B) {
	if *profilePath == "" {
		b.Skip("run `make pgo`")
	}
	nodes := start(b, 3, "--pprof")
	var profiles []*profile.Profile
	for _, adjust := range []func(*bench.Config){
		func(c *bench.Config) { c.ExchangeType = "default" },
		func(c *bench.Config) { c.SizeBytes = 64 },
		func(c *bench.Config) { c.SizeBytes, c.Queues, c.Publishers, c.Consumers = 64, 100, 3, 3 },
		func(c *bench.Config) { c.SizeBytes, c.ExchangeType, c.Queues = 64, "fanout", 10 },
		func(c *bench.Config) { c.SizeBytes, c.ExchangeType, c.Bindings = 64, "topic", 1000 },
		func(c *bench.Config) { c.SizeBytes, c.ExchangeType, c.Bindings = 64, "headers", 1000 },
		func(c *bench.Config) { c.ConfirmWindow, c.Publishers = 1, 10 },
	} {
		config := workload(nodes, 6*time.Second)
		adjust(&config)
		recorded := make(chan string, len(nodes))
		for _, n := range nodes {
			go func() {
				_, text := n.Probe("/debug/pprof/profile?seconds=6")
				recorded <- text
			}()
		}
		_, err := run(b.Context(), config)
		check(b, err)
		for range nodes {
			profiles = append(profiles, must(profile.ParseData([]byte(<-recorded))))
		}
	}
	merged := must(profile.Merge(profiles))
	// The compiler needs only functions and lines. Addresses are large, and mappings name this machine's paths.
	check(b, merged.Aggregate(true, true, true, true, false, false))
	for _, mapping := range merged.Mapping {
		mapping.File = ""
	}
	var out bytes.Buffer
	check(b, merged.Compact().Write(&out))
	check(b, os.WriteFile(*profilePath, out.Bytes(), 0o600))
}
