rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: One node without a leader is not the cluster without one
    interval: 1m
    input_series:
      - {series: 'warren_raft_has_leader{job="warren", instance="a"}', values: '0x10'}
      - {series: 'warren_raft_has_leader{job="warren", instance="b"}', values: '1x4 0x5'}
    alert_rule_test:
      - {alertname: WarrenNoLeader, eval_time: 5m, exp_alerts: []}
      - alertname: WarrenNoLeader
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: warren, severity: critical}
            exp_annotations:
              summary: The cluster has no leader and serves no client. Bring back a majority of its nodes.

  - name: A restart passes, and a longer absence does not
    interval: 1m
    input_series:
      - {series: 'rabbitmq_unreachable_cluster_peers_count{job="warren", instance="a"}', values: '1 1 0 1x10'}
      - {series: 'rabbitmq_unreachable_cluster_peers_count{job="rabbitmq", instance="r"}', values: '1x14'}
      - {series: 'warren_ready{job="warren", instance="a"}', values: '1x120'}
    alert_rule_test:
      - {alertname: WarrenNodeUnreachable, eval_time: 7m, exp_alerts: []}
      - alertname: WarrenNodeUnreachable
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: warren, severity: warning}
            exp_annotations:
              summary: A member is down or cut off, so the cluster can stand one failure less.

  - name: A node stays unready
    interval: 1m
    input_series:
      - {series: 'warren_ready{job="warren", instance="a"}', values: '1 0x10'}
      - {series: 'warren_ready{job="warren", instance="b"}', values: '1x120'}
    alert_rule_test:
      - {alertname: WarrenNodeNotReady, eval_time: 5m, exp_alerts: []}
      - alertname: WarrenNodeNotReady
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: warren, instance: a, severity: warning}
            exp_annotations:
              summary: a runs but serves no client. Its /readyz says why.

  - name: A rolling restart passes, and flapping does not
    interval: 1m
    input_series:
      - {series: 'warren_raft_leader_changes_total{job="warren", instance="a"}', values: '0 1 2 3x27 4+1x10'}
    alert_rule_test:
      - {alertname: WarrenLeaderChangesOften, eval_time: 15m, exp_alerts: []}
      - alertname: WarrenLeaderChangesOften
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: warren, severity: warning}
            exp_annotations:
              summary: The leader keeps changing. Look for a slow disk, a starved CPU or a lossy network.

  - name: One follower falls behind
    interval: 1m
    input_series:
      - {series: 'warren_raft_follower_lag_entries{job="warren", instance="a", follower="b"}', values: '0 20000x10'}
      - {series: 'warren_raft_follower_lag_entries{job="warren", instance="a", follower="c"}', values: '50x11'}
    alert_rule_test:
      - {alertname: WarrenFollowerLags, eval_time: 5m, exp_alerts: []}
      - alertname: WarrenFollowerLags
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: warren, follower: b, severity: warning}
            exp_annotations:
              summary: b stays far behind the leader.

  - name: One disk is slow
    interval: 1m
    input_series:
      - {series: 'warren_fsync_duration_seconds_bucket{job="warren", instance="a", le="0.128"}', values: '0+50x30'}
      - {series: 'warren_fsync_duration_seconds_bucket{job="warren", instance="a", le="0.512"}', values: '0+100x30'}
      - {series: 'warren_fsync_duration_seconds_bucket{job="warren", instance="a", le="+Inf"}', values: '0+100x30'}
      - {series: 'warren_fsync_duration_seconds_bucket{job="warren", instance="b", le="0.128"}', values: '0+100x30'}
      - {series: 'warren_fsync_duration_seconds_bucket{job="warren", instance="b", le="0.512"}', values: '0+100x30'}
      - {series: 'warren_fsync_duration_seconds_bucket{job="warren", instance="b", le="+Inf"}', values: '0+100x30'}
    alert_rule_test:
      - {alertname: WarrenSlowDisk, eval_time: 9m, exp_alerts: []}
      - alertname: WarrenSlowDisk
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: warren, instance: a, severity: warning}
            exp_annotations:
              summary: Syncs on a take over 250 ms, and confirms may wait for them.

  - name: One node commits slowly
    interval: 1m
    input_series:
      - {series: 'warren_commit_duration_seconds_bucket{job="warren", instance="a", le="0.512"}', values: '0+50x30'}
      - {series: 'warren_commit_duration_seconds_bucket{job="warren", instance="a", le="2.048"}', values: '0+100x30'}
      - {series: 'warren_commit_duration_seconds_bucket{job="warren", instance="a", le="+Inf"}', values: '0+100x30'}
      - {series: 'warren_commit_duration_seconds_bucket{job="warren", instance="b", le="0.512"}', values: '0+100x30'}
      - {series: 'warren_commit_duration_seconds_bucket{job="warren", instance="b", le="2.048"}', values: '0+100x30'}
      - {series: 'warren_commit_duration_seconds_bucket{job="warren", instance="b", le="+Inf"}', values: '0+100x30'}
    alert_rule_test:
      - {alertname: WarrenSlowCommits, eval_time: 9m, exp_alerts: []}
      - alertname: WarrenSlowCommits
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: warren, instance: a, severity: warning}
            exp_annotations:
              summary: Clients of a wait over a second for commits.

  - name: A node runs low on memory
    interval: 1m
    input_series:
      - {series: 'rabbitmq_alarms_memory_used_watermark{job="warren", instance="a"}', values: '0 0 1x20'}
      - {series: 'rabbitmq_alarms_memory_used_watermark{job="warren", instance="b"}', values: '0x22'}
      - {series: 'rabbitmq_alarms_memory_used_watermark{job="rabbitmq", instance="r"}', values: '1x22'}
      - {series: 'warren_ready{job="warren", instance="a"}', values: '1x120'}
      - {series: 'warren_ready{job="warren", instance="b"}', values: '1x120'}
    alert_rule_test:
      - {alertname: WarrenMemoryAlarm, eval_time: 2m, exp_alerts: []}
      - alertname: WarrenMemoryAlarm
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: warren, instance: a, severity: critical}
            exp_annotations:
              summary: a is low on memory, which blocks publishers on every node.

  - name: A node runs low on disk space
    interval: 1m
    input_series:
      - {series: 'rabbitmq_alarms_free_disk_space_watermark{job="warren", instance="a"}', values: '0 0 1x20'}
      - {series: 'rabbitmq_alarms_free_disk_space_watermark{job="warren", instance="b"}', values: '0x22'}
      - {series: 'rabbitmq_alarms_free_disk_space_watermark{job="rabbitmq", instance="r"}', values: '1x22'}
      - {series: 'warren_ready{job="warren", instance="a"}', values: '1x120'}
      - {series: 'warren_ready{job="warren", instance="b"}', values: '1x120'}
    alert_rule_test:
      - {alertname: WarrenDiskAlarm, eval_time: 2m, exp_alerts: []}
      - alertname: WarrenDiskAlarm
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: warren, instance: a, severity: critical}
            exp_annotations:
              summary: a is low on disk space, which blocks publishers on every node.

  - name: One disk fills fast and another slowly
    interval: 1m
    input_series:
      - {series: 'rabbitmq_disk_space_available_bytes{job="warren", instance="a"}', values: '10000-50x60'}
      - {series: 'rabbitmq_disk_space_available_bytes{job="warren", instance="b"}', values: '10000-5x60'}
      - {series: 'rabbitmq_disk_space_available_limit_bytes{job="warren", instance="a"}', values: '1000x60'}
      - {series: 'rabbitmq_disk_space_available_limit_bytes{job="warren", instance="b"}', values: '1000x60'}
      - {series: 'warren_ready{job="warren", instance="a"}', values: '1x120'}
      - {series: 'warren_ready{job="warren", instance="b"}', values: '1x120'}
    alert_rule_test:
      - {alertname: WarrenDiskFillsUp, eval_time: 25m, exp_alerts: []}
      - alertname: WarrenDiskFillsUp
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: warren, instance: a, severity: warning}
            exp_annotations:
              summary: At this rate the disk of a blocks publishers within four hours.

  - name: A node runs low on file descriptors
    interval: 1m
    input_series:
      - {series: 'rabbitmq_alarms_file_descriptor_limit{job="warren", instance="a"}', values: '0 0 1x20'}
      - {series: 'rabbitmq_alarms_file_descriptor_limit{job="warren", instance="b"}', values: '0x22'}
      - {series: 'rabbitmq_alarms_file_descriptor_limit{job="rabbitmq", instance="r"}', values: '1x22'}
      - {series: 'warren_ready{job="warren", instance="a"}', values: '1x120'}
      - {series: 'warren_ready{job="warren", instance="b"}', values: '1x120'}
    alert_rule_test:
      - {alertname: WarrenFileDescriptorsLow, eval_time: 6m, exp_alerts: []}
      - alertname: WarrenFileDescriptorsLow
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: warren, instance: a, severity: warning}
            exp_annotations:
              summary: a has used nine tenths of its file descriptors.

  - name: One dropped message passes, and a stream of them does not
    interval: 1m
    input_series:
      - {series: 'rabbitmq_global_messages_unroutable_dropped_total{job="warren", instance="a", protocol="amqp091"}', values: '0 1x19 2+1x30'}
      - {series: 'warren_ready{job="warren", instance="a"}', values: '1x120'}
    alert_rule_test:
      - {alertname: WarrenMessagesDropped, eval_time: 17m, exp_alerts: []}
      - alertname: WarrenMessagesDropped
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: warren, severity: info}
            exp_annotations:
              summary: Published messages keep reaching no queue. An exchange's page in the web UI explains why.

  - name: A long queue that grows is reported, and a short or a shrinking one is not
    interval: 1m
    input_series:
      - {series: 'warren_backlog_messages{job="warren", vhost="/", queue="grows"}', values: '2000+100x30'}
      - {series: 'warren_backlog_messages{job="warren", vhost="/", queue="short"}', values: '1+1x30'}
      - {series: 'warren_backlog_messages{job="warren", vhost="/", queue="shrinks"}', values: '9000-100x30'}
    alert_rule_test:
      - {alertname: WarrenQueueGrows, eval_time: 10m, exp_alerts: []}
      - alertname: WarrenQueueGrows
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: warren, vhost: /, queue: grows, severity: warning}
            exp_annotations:
              summary: The queue grows in / keeps growing. 'warren doctor' says why.

  - name: An old message is blamed on slow consumers, or on having none
    interval: 1m
    input_series:
      - {series: 'warren_backlog_age_seconds{job="warren", vhost="/", queue="slow"}', values: '3300+60x30'}
      - {series: 'warren_backlog_consumers{job="warren", vhost="/", queue="slow"}', values: '2x30'}
      - {series: 'warren_backlog_age_seconds{job="warren", vhost="/", queue="unread"}', values: '3300+60x30'}
      - {series: 'warren_backlog_consumers{job="warren", vhost="/", queue="unread"}', values: '0x30'}
    alert_rule_test:
      - {alertname: WarrenOldMessage, eval_time: 8m, exp_alerts: []}
      - {alertname: WarrenQueueHasNoConsumer, eval_time: 8m, exp_alerts: []}
      - alertname: WarrenOldMessage
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: warren, vhost: /, queue: slow, severity: warning}
            exp_annotations:
              summary: A message has waited for over an hour in slow in /, though it has consumers.
      - alertname: WarrenQueueHasNoConsumer
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: warren, vhost: /, queue: unread, severity: info}
            exp_annotations:
              summary: The queue unread in / has messages and no consumer.

  - name: A link stays down across a change of leader
    interval: 1m
    input_series:
      - {series: 'warren_link_up{job="warren", instance="a", kind="shovel", vhost="/", name="s"}', values: '1 1 0 0 0 stale'}
      - {series: 'warren_link_up{job="warren", instance="b", kind="shovel", vhost="/", name="s"}', values: '_x5 0x10'}
      - {series: 'warren_link_up{job="warren", instance="b", kind="shovel", vhost="/", name="fine"}', values: '1x15'}
    alert_rule_test:
      - {alertname: WarrenLinkDown, eval_time: 6m, exp_alerts: []}
      - alertname: WarrenLinkDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: warren, kind: shovel, vhost: /, name: s, severity: warning}
            exp_annotations:
              summary: A link of s in / is down, so its messages wait at the source.

  - name: Dead letters keep waiting across a change of leader, and a short wait passes
    interval: 1m
    input_series:
      - {series: 'warren_dead_letters_waiting{job="warren", instance="a"}', values: '0 0 4 4 4 0x15'}
      - {series: 'warren_dead_letters_waiting{job="warren", instance="b"}', values: '0x4 4x15'}
      - {series: 'warren_dead_letters_waiting{job="other", instance="c"}', values: '0 9 9 9 0x16'}
    alert_rule_test:
      - {alertname: WarrenDeadLettersWait, eval_time: 11m, exp_alerts: []}
      - alertname: WarrenDeadLettersWait
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: warren, severity: warning}
            exp_annotations:
              summary: Dead letters wait because no queue takes them. 'warren list dead-letters -A' says where and why.

  - name: One drop at a limit is reported, and expiry and a new leader's totals are not
    interval: 1m
    input_series:
      - {series: 'warren_messages_dropped_total{job="warren", instance="a", reason="delivery_limit"}', values: '0x4 1x30'}
      - {series: 'warren_messages_dropped_total{job="warren", instance="a", reason="expired"}', values: '0+9x35'}
      - {series: 'warren_messages_dropped_total{job="warren", instance="b", reason="maxlen"}', values: '_x3 70x30'}
    alert_rule_test:
      - {alertname: WarrenQueuesDropMessages, eval_time: 4m, exp_alerts: []}
      - alertname: WarrenQueuesDropMessages
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: warren, reason: delivery_limit, severity: warning}
            exp_annotations:
              summary: Queues have dropped messages for the reason delivery_limit. 'warren list queues -A' says which.
      - {alertname: WarrenQueuesDropMessages, eval_time: 25m, exp_alerts: []}

  - name: A vhost stays blocked across a change of leader, and a burst passes
    interval: 1m
    input_series:
      - {series: 'warren_vhost_blocked{job="warren", instance="a", vhost="shop"}', values: '0 1 1 1 stale'}
      - {series: 'warren_vhost_blocked{job="warren", instance="b", vhost="shop"}', values: '_x4 1x10'}
      - {series: 'warren_vhost_blocked{job="warren", instance="a", vhost="mail"}', values: '0 1 1 0 stale'}
    alert_rule_test:
      - {alertname: WarrenVHostBlocked, eval_time: 5m, exp_alerts: []}
      - alertname: WarrenVHostBlocked
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: warren, vhost: shop, severity: warning}
            exp_annotations:
              summary: A limit blocks the publishers of the vhost shop. 'warren vhost limits' says which.
