apiVersion: v1
kind: Service
{{ include "warren.metadata" (list . "") }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "warren.nodeLabels" . | nindent 4 }}
  ports:
    {{- range $name, $port := include "warren.clientPorts" . | fromYaml }}
    - {name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }}}
    {{- end }}
---
apiVersion: v1
kind: Service
{{ include "warren.metadata" (list . "-headless") }}
    app.kubernetes.io/component: headless
spec:
  clusterIP: None
  publishNotReadyAddresses: true # no node is ready until it has found the others
  selector:
    {{- include "warren.nodeLabels" . | nindent 4 }}
  ports:
    - {name: metrics, port: 15692, targetPort: metrics}
    - {name: tcp-raft, port: 25672, targetPort: raft}
    - {name: tcp-gossip, port: 25673, targetPort: gossip}
