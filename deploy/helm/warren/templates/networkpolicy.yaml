{{- if .Values.networkPolicy.enabled -}}
{{- $nodes := dict "matchLabels" (include "warren.nodeLabels" . | fromYaml) -}}
{{- $release := dict "matchLabels" (include "warren.releaseLabels" . | fromYaml) -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "warren.metadata" (list . "") }}
spec:
  podSelector: {{ toJson $nodes }}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {{ toJson $nodes }}}]
      ports: [{port: 25672}, {port: 25673}, {port: 25673, protocol: UDP}]
    - from: {{ append .Values.networkPolicy.clients (dict "podSelector" $release) | toJson }}
      ports:
        {{- range include "warren.clientPorts" . | fromYaml }}
        - port: {{ . }}
        {{- end }}
    {{- with .Values.networkPolicy.metrics }}
    - from: {{ toJson . }}
      ports: [{port: 15692}]
    {{- end }}
{{- end }}
