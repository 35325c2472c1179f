apiVersion: v1
kind: ConfigMap
{{ include "warren.metadata" (list . "") }}
data:
  warren.toml: |
    {{- include "warren.settings" . | nindent 4 }}
    {{- if gt (int .Values.replicaCount) 1 }}
    expect = {{ int .Values.replicaCount }}
    {{- end }}
