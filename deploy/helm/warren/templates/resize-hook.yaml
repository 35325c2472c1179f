# Members must leave before their pods do, or the rest could be left without a majority.
apiVersion: batch/v1
kind: Job
{{ include "warren.metadata" (list . "-resize") }}
  annotations:
    helm.sh/hook: pre-upgrade,pre-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 240
  template:
    metadata:
      labels: {{ include "warren.commandLabels" . }}
    spec:
      {{- $args := list "prepare-replicas" (int .Values.replicaCount | toString) (include "warren.headlessHost" .) }}
      {{- include "warren.commandPod" (list . $args) | nindent 6 }}
