replicaCount: 5
fullnameOverride: mq
image: {repository: registry.example/warren, tag: 1.2.3}
imagePullSecrets: [{name: registry}]
persistence: {size: 100Gi, storageClass: fast}
antiAffinity: hard
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: Exists}]}]
topologySpreadConstraints: [{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
nodeSelector: {pool: brokers}
tolerations: [{key: brokers, operator: Exists}]
priorityClassName: high
podDisruptionBudget: {enabled: false}
podLabels: {team: shop}
podAnnotations: {owner: shop}
podSecurityContext: {runAsUser: null, runAsGroup: null, fsGroup: null}
