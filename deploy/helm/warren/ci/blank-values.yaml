# What is left when the lines under a key are commented out.
affinity:
podLabels:
podAnnotations:
settings:
service: {annotations: }
definitions: {inline: }
federation: {upstreams: }
serviceMonitor: {labels: }
persistence: {storageClass: "-"}
