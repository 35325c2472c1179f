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
        path-except: ^(fsm|queue|routing|internal/command|internal/amqp|internal/wire)/
      - linters: [forbidigo]
        path: _test\.go$|^internal/amqp/gen/

  settings:
    misspell:
      ignore-rules: [cancelled]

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
            - "${base-path}/internal/wire/**"
            - "!${base-path}/internal/amqp/gen/**"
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
        wire:
          list-mode: lax
          files:
            - "${base-path}/internal/wire/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/amqp
        command:
          list-mode: lax
          files:
            - "${base-path}/internal/command/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/amqp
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
            - github.com/warren-broker/warren/internal/amqp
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
            - github.com/warren-broker/warren/internal/command
            - github.com/warren-broker/warren/internal/store
            - github.com/warren-broker/warren/internal/wire
        transport:
          list-mode: lax
          files:
            - "${base-path}/transport/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/amqp
            - github.com/warren-broker/warren/internal/command
            - github.com/warren-broker/warren/transport/
        federation:
          list-mode: lax
          files:
            - "${base-path}/federation/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/amqp
            - github.com/warren-broker/warren/internal/command
            - github.com/warren-broker/warren/internal/definitions/links
            - github.com/warren-broker/warren/internal/local
            - github.com/warren-broker/warren/internal/paged
            - github.com/warren-broker/warren/internal/wire
        http:
          list-mode: lax
          files:
            - "${base-path}/internal/api/**"
            - "${base-path}/internal/definitions/**"
            - "${base-path}/internal/explain/**"
            - "${base-path}/internal/metrics/**"
            - "${base-path}/internal/rates/**"
            - "${base-path}/internal/ui/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/amqp
            - github.com/warren-broker/warren/internal/api
            - github.com/warren-broker/warren/internal/auth
            - github.com/warren-broker/warren/internal/command
            - github.com/warren-broker/warren/internal/definitions
            - github.com/warren-broker/warren/internal/explain
            - github.com/warren-broker/warren/internal/jsontable
            - github.com/warren-broker/warren/internal/local
            - github.com/warren-broker/warren/internal/metrics
            - github.com/warren-broker/warren/internal/paged
            - github.com/warren-broker/warren/internal/rates
            - github.com/warren-broker/warren/internal/ui
            - github.com/warren-broker/warren/routing
        local:
          list-mode: lax
          files:
            - "${base-path}/internal/jsontable/**"
            - "${base-path}/internal/local/**"
            - "${base-path}/internal/paged/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/amqp
            - github.com/warren-broker/warren/internal/command
            - github.com/warren-broker/warren/internal/wire
        services:
          list-mode: lax
          files:
            - "${base-path}/internal/alarm/**"
            - "${base-path}/internal/auth/**"
            - "${base-path}/internal/certs/**"
            - "${base-path}/internal/config/**"
            - "${base-path}/internal/dev/**"
            - "${base-path}/internal/version/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/amqp
            - github.com/warren-broker/warren/internal/command
        cmd:
          list-mode: lax
          files:
            - "${base-path}/cmd/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/internal/
            - github.com/warren-broker/warren/cluster$
        outside:
          list-mode: lax
          files:
            - "${base-path}/deploy/**"
            - "${base-path}/jepsen/**"
            - "!$test"
          deny: *project
          allow:
            - github.com/warren-broker/warren/deploy/
            - github.com/warren-broker/warren/jepsen/
