{{/* 52 characters leave room for the revision label of a StatefulSet's pods. */}}
{{- define "warren.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-warren" .Release.Name) (contains "warren" .Release.Name) -}}
{{- $name = .Values.fullnameOverride | default $name -}}
{{- if not (regexMatch "^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$" $name) -}}
{{- fail (printf "%q cannot name the Services: set fullnameOverride to at most 52 small letters, digits and hyphens, starting with a letter" $name) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{- define "warren.host" -}}
{{ include "warren.fullname" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "warren.headlessHost" -}}
{{ include "warren.fullname" . }}-headless.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end }}

{{- define "warren.adminSecret" -}}
{{ .Values.auth.existingSecret | default (printf "%s-admin" (include "warren.fullname" .)) }}
{{- end }}

{{- define "warren.clusterSecret" -}}
{{ .Values.clusterSecret.existingSecret | default (printf "%s-cluster" (include "warren.fullname" .)) }}
{{- end }}

{{- define "warren.releaseLabels" -}}
app.kubernetes.io/name: warren
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "warren.nodeLabels" -}}
{{ include "warren.releaseLabels" . }}
app.kubernetes.io/component: node
{{- end }}

{{- define "warren.labels" -}}
{{ include "warren.releaseLabels" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes the root and a suffix for the name. More labels may follow. */}}
{{- define "warren.metadata" -}}
{{- $root := first . -}}
metadata:
  name: {{ print (include "warren.fullname" $root) (last .) | quote }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "warren.labels" $root | nindent 4 }}
{{- end }}

{{/* The ports that clients may use, by name. */}}
{{- define "warren.clientPorts" -}}
{{- if not .Values.tls.only }}
amqp: 5672
http: 15672
{{- end }}
{{- if .Values.tls.existingSecret }}
amqps: 5671
https: 15671
{{- end }}
{{- range $name, $ports := include "warren.protocols" . | fromYaml }}
{{- if not $.Values.tls.only }}
{{ $name }}: {{ $ports.plain }}
{{- end }}
{{- if $.Values.tls.existingSecret }}
{{ $name }}s: {{ $ports.tls }}
{{- end }}
{{- end }}
{{- end }}

{{/* The further protocols that are turned on, with RabbitMQ's ports. */}}
{{- define "warren.protocols" -}}
{{- $all := dict "mqtt" (list 1883 8883) "stomp" (list 61613 61614) "web-mqtt" (list 15675 15676) "web-stomp" (list 15674 15673) "web-amqp" (list 15678 15677) -}}
{{- range $name, $on := .Values.protocols }}
{{- if $on }}
{{ $name }}: {plain: {{ get $all $name | first }}, tls: {{ get $all $name | last }}}
{{- end }}
{{- end }}
{{- end }}
