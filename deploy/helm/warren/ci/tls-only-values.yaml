tls: {existingSecret: certificate, only: true, clientCASecret: clients, requireClientCert: true}
