// What the API says about problems, acts, traces, dry runs and restores.

interface Queue {
  oldest_message_age?: number;
  consumer_capacity: number;
  publishers?: Publisher[];
}

interface Consumer {
  messages_unacknowledged: number;
  oldest_unacked_age?: number;
  ack_rate: number;
  stuck: boolean;
}

interface VHost {
  tracing: boolean;
}

interface Publisher {
  exchange: string;
  user: string;
  peer_host: string;
  client: string;
  connection: string;
  dead_letters_of: string;
  messages: number;
  rate: number;
}

interface Problem {
  severity: "critical" | "warning" | "notice";
  kind: string;
  summary: string;
  cause: string;
  next: string;
  node?: string;
  vhost?: string;
  queue?: string;
  exchange?: string;
  connection?: string;
}

interface Diagnosis {
  problems: Problem[];
  omitted: number;
}

interface AuditRecord extends Named {
  id: number;
  timestamp: number;
  user: string;
  outside: boolean;
  host: string;
  protocol: string;
  action: string;
  detail: string;
  messages: number;
}

interface TraceEvent {
  step: string;
  timestamp: number;
  message?: string;
  exchange?: string;
  routing_key?: string;
  message_id?: string;
  queue?: string;
  to?: string[];
  count?: number;
  note?: string;
  user?: string;
  connection?: string;
  consumer_tag?: string;
}

interface QueueForecast {
  name: string;
  messages: number;
  policy_before: string;
  policy_after: string;
  dropped: number;
  dead_lettered: number;
  refuses_publishes: boolean;
  expires_after: number;
}

interface Forecast {
  queue_count: number;
  dropped: number;
  dead_lettered: number;
  queues: QueueForecast[];
}

interface RestoredQueue {
  name: string;
  exists: boolean;
  holds: number;
  in_backup: number;
  present: number;
  restored: number;
  refused: number;
}

interface RestoreReport {
  dry_run: boolean;
  cluster: string;
  taken_at: number;
  vhost: string;
  queues: RestoredQueue[];
  created: Record<string, number>;
  restored: number;
  notes: string[];
}
