definitions:
  existingSecret: exported
  inline:
    queues: [{vhost: /, name: orders, durable: true, arguments: {x-max-length: 10000000}}]
