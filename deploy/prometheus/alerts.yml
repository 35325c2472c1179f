# Alerts for Warren. They assume one scrape job for each cluster, or one for each namespace.
# "and warren_ready" keeps a rule off the series of any RabbitMQ that the same Prometheus scrapes.
groups:
  - name: warren
    rules:
      - alert: WarrenNoLeader
        expr: max by (job, namespace) (warren_raft_has_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The cluster has no leader and serves no client. Bring back a majority of its nodes.

      - alert: WarrenNodeUnreachable
        expr: max by (job, namespace) (rabbitmq_unreachable_cluster_peers_count and warren_ready) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A member is down or cut off, so the cluster can stand one failure less.

      - alert: WarrenNodeNotReady
        expr: warren_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs but serves no client. Its /readyz says why."

      - alert: WarrenLeaderChangesOften
        expr: max by (job, namespace) (increase(warren_raft_leader_changes_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: The leader keeps changing. Look for a slow disk, a starved CPU or a lossy network.

      - alert: WarrenFollowerLags
        expr: max by (job, namespace, follower) (warren_raft_follower_lag_entries) > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.follower }} stays far behind the leader."

      - alert: WarrenSlowDisk
        expr: histogram_quantile(0.99, rate(warren_fsync_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Syncs on {{ $labels.instance }} take over 250 ms, and confirms may wait for them."

      - alert: WarrenSlowCommits
        expr: histogram_quantile(0.99, rate(warren_commit_duration_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Clients of {{ $labels.instance }} wait over a second for commits."

      - alert: WarrenMemoryAlarm
        expr: rabbitmq_alarms_memory_used_watermark == 1 and warren_ready
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is low on memory, which blocks publishers on every node."

      - alert: WarrenDiskAlarm
        expr: rabbitmq_alarms_free_disk_space_watermark == 1 and warren_ready
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is low on disk space, which blocks publishers on every node."

      - alert: WarrenVHostBlocked
        expr: max by (job, namespace, vhost) (warren_vhost_blocked) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A limit blocks the publishers of the vhost {{ $labels.vhost }}. 'warren vhost limits' says which."

      - alert: WarrenDiskFillsUp
        expr: predict_linear(rabbitmq_disk_space_available_bytes[1h], 4 * 3600) < rabbitmq_disk_space_available_limit_bytes and warren_ready
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "At this rate the disk of {{ $labels.instance }} blocks publishers within four hours."

      - alert: WarrenFileDescriptorsLow
        expr: rabbitmq_alarms_file_descriptor_limit == 1 and warren_ready
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used nine tenths of its file descriptors."

      - alert: WarrenMessagesDropped
        expr: sum by (job, namespace) (rate(rabbitmq_global_messages_unroutable_dropped_total[5m]) and ignoring (protocol) warren_ready) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Published messages keep reaching no queue. An exchange's page in the web UI explains why.

      - alert: WarrenDeadLettersWait
        expr: max by (job, namespace) (max_over_time(warren_dead_letters_waiting[1m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Dead letters wait because no queue takes them. 'warren list dead-letters -A' says where and why.

      - alert: WarrenQueuesDropMessages
        expr: sum by (job, namespace, reason) (increase(warren_messages_dropped_total{reason=~"maxlen|delivery_limit|cycle"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Queues have dropped messages for the reason {{ $labels.reason }}. 'warren list queues -A' says which."

      - alert: WarrenQueueGrows
        expr: |
          max by (job, namespace, vhost, queue) (warren_backlog_messages) > 1000
          and max by (job, namespace, vhost, queue) (deriv(warren_backlog_messages[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The queue {{ $labels.queue }} in {{ $labels.vhost }} keeps growing. 'warren doctor' says why."

      - alert: WarrenOldMessage
        expr: |
          max by (job, namespace, vhost, queue) (max_over_time(warren_backlog_age_seconds[1m])) > 3600
          and max by (job, namespace, vhost, queue) (max_over_time(warren_backlog_consumers[1m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A message has waited for over an hour in {{ $labels.queue }} in {{ $labels.vhost }}, though it has consumers."

      - alert: WarrenQueueHasNoConsumer
        expr: max by (job, namespace, vhost, queue) (max_over_time(warren_backlog_consumers[1m])) == 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "The queue {{ $labels.queue }} in {{ $labels.vhost }} has messages and no consumer."

      - alert: WarrenLinkDown
        expr: max by (job, namespace, kind, vhost, name) (warren_link_up == 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A link of {{ $labels.name }} in {{ $labels.vhost }} is down, so its messages wait at the source."
