// What the API says of a virtual host's usage and limits. It merges with VHost in api.d.ts.
interface VHost {
  stored_bytes: number;
  connection_count: number;
  queue_count: number;
  limits: Record<string, number | undefined>;
  limits_reached: string[];
}
