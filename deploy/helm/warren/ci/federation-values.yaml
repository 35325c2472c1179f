federation:
  exchanges: ^events\.
  upstreams:
    east: {existingSecret: east-upstream, options: {max-hops: 2}}
    north: {uri: ["amqps://a.example?auth_mechanism=external", "amqps://b.example?auth_mechanism=external"]}
