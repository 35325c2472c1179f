# docs/how-to/deployment.md describes each value.

# 1, 3 or 5. Change it with 'helm upgrade', which also changes the cluster's members.
replicaCount: 3

# While true, a pod that is deleted comes back without its node, for 'warren restore', 'recover' or 'check'.
offline: false

image:
  repository: warren
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

fullnameOverride: ""
clusterDomain: cluster.local

# The first user, an administrator. Without an existing Secret, each secret is generated once.
auth:
  username: admin
  existingSecret: ""
  key: password
clusterSecret:
  existingSecret: ""
  key: cluster-secret

persistence:
  size: 10Gi
  storageClass: "" # the default class; "-" for none

# Publishers are blocked at 60% of the memory limit, which is also the request unless you set one.
resources:
  requests:
    cpu: 250m
  limits:
    memory: 1Gi

service:
  type: ClusterIP
  annotations: {}

# Each opens a port beside those of AMQP and HTTP, and with TLS the port in brackets too.
protocols:
  mqtt: false # 1883 (8883)
  stomp: false # 61613 (61614)
  web-mqtt: false # 15675 (15676)
  web-stomp: false # 15674 (15673)
  web-amqp: false # 15678 (15677)

tls:
  existingSecret: "" # with tls.crt and tls.key; naming one turns TLS on
  only: false
  clientCASecret: "" # with ca.crt
  requireClientCert: false

# Logins by access token. The other oauth- keys go under settings.
oauth:
  issuer: ""
  resourceServerId: ""
  clientId: "" # of the web UI
  caSecret: "" # with ca.crt
  clientSecret: "" # the name of a Secret with client-secret

# Logins by a directory. ldap-user-dn or ldap-user-base, and the other ldap- keys, go under settings.
ldap:
  urls: []
  caSecret: "" # with ca.crt
  bindPasswordSecret: "" # with password
  groups: {}
  #   cn=ops,dc=example,dc=com: [tag:administrator, "read:*/*"]

# The load balancers that send a PROXY header, and the listeners behind them.
proxyProtocol:
  from: []
  listeners: [] # all

# Imported at each start of a node.
definitions:
  inline: {}
  existingSecret: ""
  key: definitions.json

federation:
  vhost: /
  exchanges: "" # a pattern for those that follow all the upstreams
  upstreams: {}
  #   east:
  #     existingSecret: east-upstream # with the key "uri"
  #     options: {max-hops: 1}

# Keys of docs/reference/configuration.md, such as max-message-size: 64MiB
settings: {}

ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: false
  clients: [{podSelector: {}}] # the release's namespace
  metrics: [{podSelector: {}}]

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

podDisruptionBudget:
  enabled: true
antiAffinity: soft # or hard
affinity: {}
topologySpreadConstraints: []
nodeSelector: {}
tolerations: []
priorityClassName: ""
terminationGracePeriodSeconds: 30

podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

extraEnv: []
extraVolumes: []
extraVolumeMounts: []
