# VERSION=1.2.3 names a release; RACE=1 adds the race detector to the tests.
LDFLAGS := -s -w $(if $(VERSION),-X github.com/warren-broker/warren/internal/version.release=$(VERSION))

.PHONY: build run test test-metrics lint generate
.PHONY: test-ui lint-ui

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' -o bin/warren ./cmd/warren

run: build
	bin/warren dev --nodes 3

test:
	go test $(if $(filter-out 0,$(RACE)),-race) ./...

# BENCH is a pattern for the benchmarks' names. They need Linux and an idle machine.
BENCH ?= .
bench:
	go test -p 1 -run '^$$' -bench '$(BENCH)' -timeout 1h ./...

# Needs chromium on PATH, or its path in CHROMIUM.
test-ui:
	go test -count=1 -tags browser ./internal/ui/...

# Needs Node.js.
lint-ui:
	cd internal/ui && npm ci --no-audit --no-fund && npm run lint
	golangci-lint run --allow-serial-runners --build-tags browser ./internal/ui/...

# Needs prometheus and promtool.
test-metrics:
	promtool test rules deploy/prometheus/alerts_test.yml
	go test -count=1 -tags prometheus -run Prometheus ./internal/metrics

lint:
	golangci-lint run --allow-serial-runners ./...

generate:
	go generate ./...

# These need root on Linux; docs/fault-suite.md has the packages and the JEPSEN_* settings.
.PHONY: jepsen jepsen-campaign jepsen-plants build-jepsen
build-jepsen: build
	CGO_ENABLED=0 go build -trimpath -o bin/jepsen ./jepsen

jepsen: build-jepsen
	@bin/jepsen run

jepsen-campaign: build-jepsen
	@bin/jepsen campaign

jepsen-plants: build-jepsen
	@bin/jepsen plants
