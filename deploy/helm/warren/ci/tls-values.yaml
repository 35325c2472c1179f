tls: {existingSecret: certificate}
