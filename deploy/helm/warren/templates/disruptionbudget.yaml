{{- if .Values.podDisruptionBudget.enabled -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "warren.metadata" (list . "") }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "warren.nodeLabels" . | nindent 6 }}
{{- end }}
