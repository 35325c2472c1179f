// The parts of the HTTP API's answers that the pages read.

type Table = Record<string, unknown>;

interface Paged<T> {
  items: T[];
  page: number;
  page_count: number;
  filtered_count: number;
  total_count: number;
}

interface Named {
  name: string;
  vhost: string;
}

type Counter =
  | "publish"
  | "publish_in"
  | "publish_out"
  | "deliver_get"
  | "ack"
  | "redeliver"
  | "drop_unroutable"
  | "return_unroutable";

interface Details {
  rate: number;
  /** Newest first. */
  samples?: { sample: number; timestamp: number }[];
}

type MessageStats = { [C in Counter]?: number } & { [C in Counter as `${C}_details`]?: Details };

interface Measured {
  message_stats?: MessageStats;
}

interface Dropping {
  /** Counts by reason. */
  dropped?: Record<string, number>;
}

interface Depth {
  messages: number;
  messages_ready: number;
  messages_unacknowledged: number;
}

interface Overview extends Measured, Dropping {
  cluster_name: string;
  node: string;
  product_version: string;
  alarms: { node: string; resource: string }[];
  listeners: { protocol: string; ip_address: string; port: number }[];
  object_totals: Record<"connections" | "channels" | "consumers" | "queues" | "exchanges", number>;
  queue_totals: Depth & Record<"messages_ready_details" | "messages_unacknowledged_details", Details>;
}

interface Member {
  name: string;
  running: boolean;
  raft_role: string;
  version: string;
  uptime: number;
  applied_index?: number;
  lag_entries?: number;
  disk_used?: number;
  mem_alarm: boolean;
  disk_free_alarm: boolean;
  mem_used: number;
  mem_limit: number;
  disk_free: number;
  disk_free_limit: number;
  fd_used: number;
  fd_total: number;
}

interface MemberStatus {
  name: string;
  running: boolean;
  version: string;
  machine_version: number;
}

interface ClusterStatus {
  members: MemberStatus[];
  upgrade?: {
    under_way: boolean;
    machine_version_in_force: number;
    machine_version_offered: number;
    held_back_by?: string[] | null;
    can_go_back: boolean;
  };
}

interface Queue extends Named, Depth, Measured, Dropping {
  type: string;
  durable: boolean;
  exclusive: boolean;
  auto_delete: boolean;
  arguments: Table;
  policy?: string | null;
  operator_policy?: string | null;
  effective_policy_definition?: Table;
  message_bytes: number;
  message_bytes_ready: number;
  consumers: number;
  consumer_details?: Consumer[];
  owner_pid_details?: { name: string };
  messages_delayed: number;
  messages_dlx?: number;
  message_bytes_dlx?: number;
  dead_letters_waiting_for?: string;
  retried?: number;
  deduplication?: Deduplication;
  first_offset?: number;
  next_offset?: number;
  former_arguments?: Table[];
  redrive?: Redrive;
  warnings?: string[];
}

type Deduplication = Record<"size" | "ttl" | "keys" | "dropped", number> & { while_queued?: boolean };

interface Redrive {
  state: "running" | "done" | "cancelled";
  to?: string;
  total: number;
  moved: number;
  skipped: number;
  skip_reason?: string;
  dead_letters?: boolean;
  waiting_for?: string;
  started_at: number;
}

interface Exchange extends Named, Measured, Dropping {
  type: string;
  durable: boolean;
  auto_delete: boolean;
  internal: boolean;
  arguments: Table;
  policy?: string | null;
  alternate_exchange?: string;
  unroutable_samples: number;
  warnings?: string[];
  routes_as: string;
  messages_delayed?: number;
  message_bytes_delayed?: number;
  deduplication?: Deduplication;
}

interface BindingRule {
  destination: string;
  destination_type: string;
  routing_key: string;
  arguments: Table;
}

interface Binding extends BindingRule {
  vhost: string;
  source: string;
  properties_key: string;
}

/** A header whose type JSON would lose. The value is a number as text, or bytes in base64. */
type TypedHeader = { type: string; value: string };
type TypedHeaders = Record<string, TypedHeader>;

interface Message {
  typed_headers?: TypedHeaders;
  /** What the other fields do not show of a message that came in AMQP 1.0. */
  amqp10?: Table;
  /** Of a dead letter that waits. */
  death?: string;
  waiting_for?: string;
  number: number;
  exchange: string;
  routing_key: string;
  redelivered: boolean;
  properties: Table & { headers?: Table };
  payload: string;
  payload_bytes: number;
  payload_encoding: "string" | "base64";
}

interface BrowsePage {
  items: Message[];
  type: string;
  offset: number;
  first_offset: number;
  messages_dlx?: number;
  messages_delayed: number;
  messages_ready: number;
  messages_unacknowledged: number;
}

interface Verdict extends BindingRule {
  matched: boolean;
  reason: string;
}

interface Step {
  name: string;
  type: string;
  routes_as: string;
  repeat?: boolean;
  matched_count: number;
  missed_count: number;
  bindings: Verdict[];
  alternate?: { name: string; used: boolean; reason: string };
}

interface Explanation {
  routed: boolean;
  queues: string[];
  exchanges: Step[];
  notes: string[];
}

interface Unroutable {
  timestamp: number;
  routing_key: string;
  headers: Table;
  typed_headers?: TypedHeaders;
  headers_dropped: boolean;
}

interface Connection extends Named {
  node: string;
  user: string;
  state: string;
  protocol: string;
  auth_mechanism: string;
  container_id?: string;
  ssl: boolean;
  channels: number;
  connected_at: number;
  timeout: number;
  frame_max: number;
  client_properties: Table;
}

interface Channel extends Named, Measured {
  user: string;
  state: string;
  confirm: boolean;
  transactional: boolean;
  consumer_count: number;
  prefetch_count: number;
  messages_unacknowledged: number;
  messages_uncommitted: number;
  connection_details: { name: string };
  consumer_details?: Consumer[];
}

interface Consumer {
  consumer_tag: string;
  queue: Named;
  channel_details: { name: string };
  active: boolean;
  ack_required: boolean;
  exclusive: boolean;
  prefetch_count: number;
  offset?: number;
  arguments: Table;
}

interface Policy extends Named {
  pattern: string;
  "apply-to": string;
  priority: number;
  definition: Table;
}

interface User {
  name: string;
  tags: string[];
  password_hash: string;
  hashing_algorithm: string;
  limits?: Table;
}

interface Permission {
  user: string;
  vhost: string;
  write: string;
  read: string;
  configure?: string;
  exchange?: string;
}

interface VHost extends Depth, Measured, Dropping {
  name: string;
  description: string;
  tags: string[];
  default_queue_type: string;
  protected_from_deletion?: boolean;
}

interface ImportNote {
  entry: string;
  reason: string;
}

interface ImportChange extends Named {
  list: string;
  action: "created" | "updated";
}

interface ImportReport {
  changes?: ImportChange[] | null;
  dry_run: boolean;
  counts: Record<string, Record<"created" | "updated" | "unchanged" | "skipped", number>>;
  skipped: ImportNote[] | null;
  ignored: ImportNote[] | null;
}

interface Parameter extends Named {
  component: string;
  value: Table;
}

/** A federation link has `status` and `error` where a shovel has `state` and `reason`. */
interface Flow {
  vhost: string;
  node: string;
  timestamp: string;
  status?: string;
  state?: string;
  error?: string;
  reason?: string;
  last_error?: string;
  last_error_at?: string;
  rate?: number;
  backlog?: number;
}

interface FederationLink extends Flow {
  id: string;
  exchange?: string;
  queue?: string;
  upstream: string;
  upstream_exchange?: string;
  upstream_queue?: string;
  uri: string;
}

interface Shovel extends Flow {
  name: string;
}

interface LinkBuffer extends Named {
  id: string;
  kind: "federation" | "queue" | "shovel";
  upstream?: string;
  queue: string;
  uri: string;
  messages: number;
  last_error?: string;
}
