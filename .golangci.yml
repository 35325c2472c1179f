version: "2"

run:
  relative-path-mode: gomod

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable: [depguard, errorlint, forbidigo, misspell, unconvert]

  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: ^(fsm|queue|routing|internal/(amqp|amqp10|command|mqtt|pattern|wire))/
      - linters: [forbidigo]
        path: _test\.go$|^internal/amqp/(amqpclient|gen|jsontable)/|^internal/command/paged/|^internal/mqtt/mqttclient/

  settings:
    misspell:
      ignore-rules: [cancelled, mosquitto]

    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker|Local|LoadLocation)$
          msg: a pure package gets its time from the log entry
        - pattern: ^(fmt\.(Print|Scan).*|print|println)$
          msg: a pure package returns effects and does no I/O
        - pattern: ^context\.With(Timeout|Deadline).*$
          msg: a pure package has no clock

    depguard:
      rules:
        # Replicas must reach the same state from the same log, so these packages
        # get no clock, randomness, locks, files or network.
        purity:
          list-mode: strict
          files:
            - "${base-path}/fsm/**"
            - "${base-path}/queue/**"
            - "${base-path}/routing/**"
            - "${base-path}/internal/command/**"
            - "${base-path}/internal/amqp/**"
            - "${base-path}/internal/amqp10/**"
            - "${base-path}/internal/mqtt/**"
            - "${base-path}/internal/pattern/**"
            - "${base-path}/internal/wire/**"
            - "!${base-path}/internal/mqtt/mqttclient/**"
            - "!${base-path}/internal/amqp/amqpclient/**"
            - "!${base-path}/internal/amqp/gen/**"
            - "!${base-path}/internal/amqp/jsontable/**"
            - "!${base-path}/internal/command/paged/**"
            - "!$test"
          allow:
            - bufio$
            - bytes$
            - cmp$
            - container/heap$
            - container/list$
            - context$
            - crypto/sha256$
            - encoding$
            - encoding/base64$
            - encoding/binary$
            - encoding/hex$
            - encoding/json$
            - errors$
            - fmt$
            - hash$
            - hash/crc32$
            - hash/fnv$
            - hash/maphash$ # only to place keys in a table that is never walked
            - io$
            - iter$
            - maps$
            - math$
            - math/bits$
            - reflect$
            - regexp$
            - regexp/syntax$
            - slices$
            - sort$
            - strconv$
            - strings$
            - time$
            - unicode$
            - unicode/utf8$
            - github.com/fxamacker/cbor/v2
            - github.com/google/btree
            - github.com/warren-broker/warren/

        # The arrows: which of the project's packages each one may import.
        amqp:
          list-mode: lax
          files:
            - "${base-path}/internal/amqp/**"
            - "!$test"
          deny: &project
            - pkg: github.com/warren-broker/warren/
              desc: this import goes against the arrows in .golangci.yml
          allow:
            - github.com/warren-broker/warren/internal/amqp
        amqp10:
          list-mode: lax
          files:
            - "${base-path}/internal/amqp10/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/amqp$
            - github.com/warren-broker/warren/internal/command$
            - github.com/warren-broker/warren/internal/wire
        mqtt:
          list-mode: lax
          files:
            - "${base-path}/internal/mqtt/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/amqp$
            - github.com/warren-broker/warren/internal/mqtt
        pattern:
          list-mode: lax
          files:
            - "${base-path}/internal/pattern/**"
            - "!$test"
          deny: *project
        beat:
          list-mode: lax
          files:
            - "${base-path}/internal/beat/**"
            - "!$test"
          deny: *project
        wire:
          list-mode: lax
          files:
            - "${base-path}/internal/wire/**"
            - "!$test"
          deny: *project
        command:
          list-mode: lax
          files:
            - "${base-path}/internal/command/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/amqp
            - github.com/warren-broker/warren/internal/command
            - github.com/warren-broker/warren/internal/mqtt$
            - github.com/warren-broker/warren/internal/wire
        routing:
          list-mode: lax
          files:
            - "${base-path}/routing/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/amqp
            - github.com/warren-broker/warren/internal/wire
        queue:
          list-mode: lax
          files:
            - "${base-path}/queue/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/amqp
            - github.com/warren-broker/warren/internal/command
            - github.com/warren-broker/warren/internal/wire
        fsm:
          list-mode: lax
          files:
            - "${base-path}/fsm/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/fsm/
            - github.com/warren-broker/warren/internal/amqp
            - github.com/warren-broker/warren/internal/command
            - github.com/warren-broker/warren/internal/mqtt$
            - github.com/warren-broker/warren/internal/pattern
            - github.com/warren-broker/warren/internal/wire
            - github.com/warren-broker/warren/queue
            - github.com/warren-broker/warren/routing
        store:
          list-mode: lax
          files:
            - "${base-path}/internal/store/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/store/waitlock
        cluster:
          list-mode: lax
          files:
            - "${base-path}/cluster/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/cluster/
            - github.com/warren-broker/warren/fsm
            - github.com/warren-broker/warren/internal/amqp
            - github.com/warren-broker/warren/internal/beat
            - github.com/warren-broker/warren/internal/command
            - github.com/warren-broker/warren/internal/store
            - github.com/warren-broker/warren/internal/wire
        session:
          list-mode: lax
          files:
            - "${base-path}/internal/session/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/amqp
            - github.com/warren-broker/warren/internal/command
            - github.com/warren-broker/warren/internal/wire
        auth:
          list-mode: lax
          files:
            - "${base-path}/internal/auth/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/amqp
            - github.com/warren-broker/warren/internal/auth
            - github.com/warren-broker/warren/internal/command
        links:
          list-mode: lax
          files:
            - "${base-path}/internal/links/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/amqp
            - github.com/warren-broker/warren/internal/command
            - github.com/warren-broker/warren/internal/wire
        transport:
          list-mode: lax
          files:
            - "${base-path}/transport/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/amqp
            - github.com/warren-broker/warren/internal/auth
            - github.com/warren-broker/warren/internal/command
            - github.com/warren-broker/warren/internal/mqtt$
            - github.com/warren-broker/warren/internal/session
            - github.com/warren-broker/warren/transport
        federation:
          list-mode: lax
          files:
            - "${base-path}/federation/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/federation/
            - github.com/warren-broker/warren/internal/amqp
            - github.com/warren-broker/warren/internal/command
            - github.com/warren-broker/warren/internal/links
            - github.com/warren-broker/warren/internal/session
            - github.com/warren-broker/warren/internal/wire
        manage:
          list-mode: lax
          files:
            - "${base-path}/internal/manage/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/amqp
            - github.com/warren-broker/warren/internal/auth
            - github.com/warren-broker/warren/internal/command
            - github.com/warren-broker/warren/internal/links
            - github.com/warren-broker/warren/internal/manage/
            - github.com/warren-broker/warren/internal/mqtt$
            - github.com/warren-broker/warren/internal/pattern
            - github.com/warren-broker/warren/internal/session
            - github.com/warren-broker/warren/queue$
            - github.com/warren-broker/warren/routing
        node-parts:
          list-mode: lax
          files:
            - "${base-path}/internal/node/alarm/**"
            - "${base-path}/internal/node/config/**"
            - "${base-path}/internal/node/version/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/command
        node:
          list-mode: lax
          files:
            - "${base-path}/internal/node/*.go"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/cluster$
            - github.com/warren-broker/warren/federation$
            - github.com/warren-broker/warren/fsm$
            - github.com/warren-broker/warren/internal/amqp
            - github.com/warren-broker/warren/internal/auth
            - github.com/warren-broker/warren/internal/beat
            - github.com/warren-broker/warren/internal/command
            - github.com/warren-broker/warren/internal/manage/
            - github.com/warren-broker/warren/internal/node/
            - github.com/warren-broker/warren/internal/session
            - github.com/warren-broker/warren/queue$
            - github.com/warren-broker/warren/transport
        cli:
          list-mode: lax
          files:
            - "${base-path}/internal/cli/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/amqp
            - github.com/warren-broker/warren/internal/cli
            - github.com/warren-broker/warren/internal/command
            - github.com/warren-broker/warren/internal/links
            - github.com/warren-broker/warren/internal/mqtt
            - github.com/warren-broker/warren/internal/node
            - github.com/warren-broker/warren/internal/store$
        cmd:
          list-mode: lax
          files:
            - "${base-path}/cmd/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/cli
        test:
          list-mode: lax
          files:
            - "${base-path}/internal/test/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/fsm$
            - github.com/warren-broker/warren/internal/amqp
            - github.com/warren-broker/warren/internal/command
            - github.com/warren-broker/warren/internal/mqtt
            - github.com/warren-broker/warren/internal/test/
            - github.com/warren-broker/warren/internal/wire
        outside:
          list-mode: lax
          files:
            - "${base-path}/deploy/**"
            - "${base-path}/jepsen/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/deploy/
            - github.com/warren-broker/warren/internal/mqtt # the fault suite's clients
            - github.com/warren-broker/warren/internal/test/stomptest$
            - github.com/warren-broker/warren/internal/test/testcluster$ # for the released build
            - github.com/warren-broker/warren/jepsen/
