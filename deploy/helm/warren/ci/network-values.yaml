clusterDomain: kube.example
service: {type: LoadBalancer, annotations: {scope: internal}}
ingress: {enabled: true, host: mq.example, className: public, tlsSecret: site, annotations: {scope: public}}
networkPolicy: {enabled: true, clients: [], metrics: [{namespaceSelector: {matchLabels: {role: monitoring}}}]}
