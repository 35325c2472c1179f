apiVersion: v2
name: warren
description: A replicated message broker for AMQP 0-9-1 clients
type: application
version: 0.1.0
# The image's tag. A release sets it with 'helm package --app-version'.
appVersion: dev
kubeVersion: ">=1.30.0-0"
keywords: [amqp, broker, queue, raft]
