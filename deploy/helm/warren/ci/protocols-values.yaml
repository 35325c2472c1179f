protocols: {mqtt: true, stomp: true, web-mqtt: true, web-stomp: true, web-amqp: true}
tls: {existingSecret: certificate}
networkPolicy: {enabled: true}
