// What the API's routes under mqtt/ answer.

interface MQTTSession extends Named {
  user: string;
  connection?: string;
  ends_at?: number;
  subscriptions: number;
  messages_ready: number;
  messages_in_flight: number;
}

interface MQTTSubscription {
  filter: string;
  qos: number;
  no_local: boolean;
  retain_as_published: boolean;
}

interface RetainedMessage extends Named {
  qos: number;
  payload_bytes: number;
  stored_at: number;
  expires_at?: number;
}
