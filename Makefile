# VERSION=1.2.3 names a release; RACE=1 adds the race detector to the tests.
LDFLAGS := -s -w $(if $(VERSION),-X github.com/warren-broker/warren/internal/node/version.release=$(VERSION))
BUILD := CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)'

.PHONY: build run test bench test-metrics lint generate
.PHONY: test-race test-upgrade test-ui lint-ui

build:
	$(BUILD) -o bin/warren ./cmd/warren

run: build
	bin/warren dev --nodes 3 --protocols

test:
	go test $(if $(filter-out 0,$(RACE)),-race) ./...

# The packages whose own tests run goroutines side by side. It needs a C compiler.
RACE_PACKAGES := ./cluster/... ./federation ./internal/auth/... ./internal/session ./transport/...
test-race:
	CGO_ENABLED=1 go test -race $(RACE_PACKAGES)

# BENCH is a pattern for the benchmarks' names. They need Linux and an idle machine.
BENCH ?= .
bench:
	go test -p 1 -run '^$$' -bench '$(BENCH)' $$(go list ./... | grep -v -e /scale -e /fedtest)
	CGO_ENABLED=0 go test -p 1 -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h ./internal/test/scale ./internal/test/fedtest

# Renews the profile that the compiler optimises by. It needs Linux and an idle machine.
.PHONY: pgo
pgo:
	CGO_ENABLED=0 go test ./internal/test/scale -run '^$$' -bench Profile -benchtime 1x -profile $(CURDIR)/cmd/warren/default.pgo

# Needs chromium on PATH, or its path in CHROMIUM.
test-ui:
	go test -count=1 -tags browser ./internal/manage/ui/...

# Needs Debian's slapd. The tests start their own.
.PHONY: test-ldap
test-ldap:
	go test -count=1 -tags ldap -run 'LDAP|Bind' ./internal/test/logintest

# Needs git, and the history back to the latest release.
test-upgrade:
	go test -count=1 -tags upgrade -parallel 8 -run Upgrade ./internal/test/opstest ./internal/test/fedtest

# Needs Node.js.
lint-ui:
	cd internal/manage/ui && npm ci --no-audit --no-fund && npm run lint

# Needs prometheus and promtool.
test-metrics:
	promtool test rules deploy/prometheus/alerts_test.yml
	go test -count=1 -tags prometheus -run Prometheus ./internal/manage/metrics

# Needs golangci-lint. lint-ui, lint-interop and lint-chart cover what is not Go.
# Its cache holds the paths of files, so one shared with another checkout gives false reports.
lint:
	GOLANGCI_LINT_CACHE=$(CURDIR)/bin/lint-cache golangci-lint run --allow-serial-runners --build-tags browser,helm,interop,kube,ldap,prometheus,record,upgrade ./...

generate:
	go generate ./...

# These need only Go. IMAGE is the name in the archive, and ARCH the processor that it is for.
# -buildvcs records the commit even where GOFLAGS leaves it out.
.PHONY: image dist test-kube lint-chart
IMAGE ?= warren:$(or $(VERSION),dev)
ARCH ?= $(shell go env GOARCH)
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64
RELEASE := warren_$(or $(VERSION),dev)

image:
	GOOS=linux GOARCH=$(ARCH) $(BUILD) -buildvcs=auto -o bin/linux_$(ARCH)/warren ./cmd/warren
	go run ./deploy/image -binary bin/linux_$(ARCH)/warren -arch $(ARCH) -tag $(IMAGE) -archive dist/warren-image.tar

dist: $(PLATFORMS:%=archive-%)
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) $(PLATFORMS:%=$(RELEASE)_%.tar.gz) > SHA256SUMS

archive-%:
	rm -rf bin/$(RELEASE)_$* && mkdir -p dist
	GOOS=$(word 1,$(subst _, ,$*)) GOARCH=$(word 2,$(subst _, ,$*)) $(BUILD) -buildvcs=auto -o bin/$(RELEASE)_$*/warren ./cmd/warren
	cp -R README.md docs $(if $(filter linux_%,$*),deploy/systemd) bin/$(RELEASE)_$*
	tar -C bin -czf dist/$(RELEASE)_$*.tar.gz $(RELEASE)_$*

# Needs helm.
lint-chart:
	go test -count=1 -tags helm ./deploy/helm

# Needs helm, kubectl, and a cluster that has IMAGE. Run as a program, the test has the last line.
test-kube:
	go test -c -tags kube -o bin/kubetest ./deploy/kubetest
	@bin/kubetest -test.v -chart deploy/helm/warren -image $(IMAGE)

# SIMULATE_TIME is real time, and SIMULATE_SEED the first seed.
.PHONY: simulate simulate-plants
SIMULATE_TIME ?= 1m
SIMULATE_SEED ?= $(shell date +%s)
SIMULATE = go test ./internal/test/simulation -count=1 -v -cpu 1 -timeout 0 -seed $(SIMULATE_SEED)

simulate:
	@$(SIMULATE) -run '^TestSimulation$$' -duration $(SIMULATE_TIME)

simulate-plants:
	@$(SIMULATE) -run '^TestPlantsAreCaught$$' -plants

# Go would watch every library too, and spend up to a minute on shrinking each input that reaches new code.
.PHONY: fuzz
FUZZ ?= FuzzCommands
FUZZ_TIME ?= 1m
fuzz:
	go test -c -gcflags='$(shell go list -m)/...=-d=libfuzzer' -o bin/fsm.test ./fsm
	cd fsm && GOGC=1000 ../bin/fsm.test -test.run '^$$' -test.fuzz '^$(FUZZ)$$' -test.fuzztime $(FUZZ_TIME) \
		-test.fuzzminimizetime 0 -test.fuzzcachedir ../bin/fuzz

# These need root on Linux; docs/internals/fault-suite.md has the packages and the JEPSEN_* settings.
.PHONY: jepsen jepsen-campaign jepsen-plants build-jepsen plants
build-jepsen: build
	CGO_ENABLED=0 go build -trimpath -o bin/jepsen ./jepsen

jepsen: build-jepsen
	@bin/jepsen run

jepsen-campaign: build-jepsen
	@bin/jepsen campaign

jepsen-plants: build-jepsen
	@bin/jepsen plants

# Every planted bug must be caught: the simulation's, and then the fault suite's.
plants: simulate-plants jepsen-plants

# These install the Debian packages that they lack.
.PHONY: interop lint-interop
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
need-packages = dpkg -s $(1) >/dev/null 2>&1 || { $(SUDO) apt-get update && $(SUDO) apt-get install -y --no-install-recommends $(1); }
JAVA_PACKAGES := default-jdk-headless librabbitmq-client-java libslf4j-java

# RABBITMQ_SERVER names another RabbitMQ than Debian's.
interop: interop-links interop-migrate
	@$(call need-packages,amqp-tools chromium mosquitto-clients python3-celery python3-pika python3-qpid-proton $(JAVA_PACKAGES) $(if $(RABBITMQ_SERVER),,rabbitmq-server))
	cd internal/test/interop/clients && npm ci --no-audit --no-fund
	cd internal/test/interop/clients/web && npm ci --no-audit --no-fund
	go test -count=1 -tags interop ./internal/test/interop -skip 'TestLinksWithRabbitMQ|TestMigration'

# Links, shovels and a migration run against each of these releases, from conda-forge.
RABBITMQ_RELEASES := 4.2.5 3.13.7
RABBITMQ_CACHE ?= $(HOME)/.cache/warren-rabbitmq

.PHONY: interop-links
interop-links: $(RABBITMQ_RELEASES:%=$(RABBITMQ_CACHE)/%/bin/rabbitmq-server)
	for server in $^; do \
		RABBITMQ_SERVER=$$server go test -count=1 -parallel 16 -tags interop ./internal/test/interop -run TestLinksWithRabbitMQ || exit; \
	done

.PHONY: interop-migrate
interop-migrate: $(RABBITMQ_RELEASES:%=$(RABBITMQ_CACHE)/%/bin/rabbitmq-server)
	for server in $^; do \
		RABBITMQ_SERVER=$$server go test -count=1 -tags interop ./internal/test/interop -run TestMigration || exit; \
	done

$(RABBITMQ_CACHE)/%/bin/rabbitmq-server:
	micromamba create --quiet --yes --prefix $(RABBITMQ_CACHE)/$* --channel conda-forge rabbitmq-server=$*

lint-interop:
	@$(call need-packages,flake8 mypy $(JAVA_PACKAGES))
	cd internal/test/interop/clients && /usr/bin/flake8 && /usr/bin/mypy .
	javac -Xlint:all,-path -Werror -cp /usr/share/java/amqp-client.jar -d bin/interop internal/test/interop/clients/*.java
