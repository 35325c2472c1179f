tls: {existingSecret: certificate, only: true, clientCASecret: clients, requireClientCert: true}
protocols: {mqtt: true}
