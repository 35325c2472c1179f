settings: {max-message-size: 64MiB, max-queues: 2000000, heartbeat: off, pprof: false}
terminationGracePeriodSeconds: 60
extraEnv: [{name: GOMAXPROCS, value: "4"}]
extraVolumes: [{name: authorities, configMap: {name: authorities}}]
extraVolumeMounts: [{name: authorities, mountPath: /etc/warren/authorities}]
