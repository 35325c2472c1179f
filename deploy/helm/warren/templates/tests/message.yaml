# Declares a queue, publishes with a confirm, consumes, and checks what came.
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
  {{- $args := list "bench" "--messages=1" "--exchange-type=default" "--size=64" "--quiet" }}
  {{- include "warren.commandPod" (list . $args) | nindent 2 }}
