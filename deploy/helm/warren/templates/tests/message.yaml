apiVersion: v1
kind: Pod
metadata:
  name: {{ include "warren.fullname" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "warren.commandLabels" . }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- $args := list "round-trip" (printf (ternary "amqps://%s:5671" "amqp://%s:5672" .Values.tls.only) (include "warren.host" .)) }}
  {{- include "warren.commandPod" (list . $args) | nindent 2 }}
