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

# These install the Debian packages that they lack.
.PHONY: interop lint-interop
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
need-packages = dpkg -s $(1) >/dev/null 2>&1 || { $(SUDO) apt-get update && $(SUDO) apt-get install -y --no-install-recommends $(1); }
JAVA_PACKAGES := default-jdk-headless librabbitmq-client-java libslf4j-java

interop:
	@$(call need-packages,amqp-tools python3-celery python3-pika $(JAVA_PACKAGES))
	go test -count=1 -tags interop ./internal/interop

lint-interop:
	@$(call need-packages,flake8 mypy $(JAVA_PACKAGES))
	cd internal/interop/clients && /usr/bin/flake8 && /usr/bin/mypy .
	javac -Xlint:all,-path -Werror -cp /usr/share/java/amqp-client.jar -d bin/interop internal/interop/clients/*.java
	golangci-lint run --allow-serial-runners --build-tags interop ./internal/interop/...
