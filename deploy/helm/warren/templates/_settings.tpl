{{/* The settings that do not depend on the replica count, so that scaling restarts no pod. */}}
{{- define "warren.settings" -}}
{{- $tls := .Values.tls -}}
{{- if and (not $tls.existingSecret) (or $tls.only $tls.clientCASecret) -}}
{{- fail "tls.only and tls.clientCASecret need tls.existingSecret" -}}
{{- end -}}
{{- if and $tls.requireClientCert (not $tls.clientCASecret) -}}
{{- fail "tls.requireClientCert needs tls.clientCASecret" -}}
{{- end -}}
{{- if eq .Values.auth.username "guest" -}}
{{- fail "auth.username cannot be guest, who can log in only from inside a pod" -}}
{{- end -}}
{{- $plain := ternary "127.0.0.1" "" $tls.only -}}
{{- $headless := include "warren.headlessHost" . -}}
amqp-addr = "{{ $plain }}:5672"
http-addr = "{{ $plain }}:15672"
metrics-addr = ":15692"
{{- /* A node that expects no others founds a cluster only if all these are its own: so only pod 0 can. */}}
join = ["{{ $headless }}", "{{ include "warren.fullname" . }}-0.{{ $headless }}"]
cluster-secret-file = "/etc/warren/secrets/cluster-secret"
default-user = {{ toJson .Values.auth.username }}
default-password-file = "/etc/warren/secrets/password"
{{- if $tls.existingSecret }}
amqps-addr = ":5671"
https-addr = ":15671"
tls-cert-file = "/etc/warren/secrets/tls.crt"
tls-key-file = "/etc/warren/secrets/tls.key"
{{- end }}
{{- if $tls.clientCASecret }}
tls-client-ca-file = "/etc/warren/secrets/client-ca.crt"
{{- end }}
{{- if $tls.requireClientCert }}
amqps-client-cert = "required"
{{- end }}
{{- range $name, $ports := include "warren.protocols" . | fromYaml }}
{{ $name }}-addr = "{{ $plain }}:{{ $ports.plain }}"
{{- if $tls.existingSecret }}
{{ $name }}s-addr = ":{{ $ports.tls }}"
{{- end }}
{{- if $tls.requireClientCert }}
{{ $name }}s-client-cert = "required"
{{- end }}
{{- end }}
{{- if or .Values.definitions.existingSecret (include "warren.definitions" . | fromYaml) }}
definitions-file = "/etc/warren/definitions"
{{- end }}
{{- include "warren.loginSettings" . }}
{{- range $key, $value := .Values.settings }}
{{- /* YAML reads a bare off as false. */}}
{{- $isOff := and (eq (toJson $value) "false") (ne $key "pprof") (not (hasPrefix "oauth-verify-" $key)) }}
{{ $key }} = {{ ternary "off" $value $isOff | toJson }}
{{- end }}
{{- end }}

{{/* The files of definitions that come from values. They load in the order of their names. */}}
{{- define "warren.definitions" -}}
{{- with .Values.definitions.inline }}
2-inline.json: {{ toJson . | b64enc }}
{{- end }}
{{- if .Values.federation.upstreams }}
3-federation.json: {{ include "warren.federation" .Values.federation | b64enc }}
{{- else if .Values.federation.exchanges }}
{{- fail "federation.exchanges needs federation.upstreams" }}
{{- end }}
{{- end }}

{{- define "warren.federation" -}}
{{- $parameters := list -}}
{{- range $name, $upstream := .upstreams -}}
{{- if eq (empty $upstream.uri) (empty $upstream.existingSecret) -}}
{{- fail (printf "federation.upstreams.%s needs either uri or existingSecret" $name) -}}
{{- end -}}
{{- $uri := $upstream.uri | default (dict "$file" (print "/etc/warren/secrets/upstreams/" $name)) -}}
{{- $value := set (deepCopy ($upstream.options | default dict)) "uri" $uri -}}
{{- $parameters = append $parameters (dict "vhost" $.vhost "component" "federation-upstream" "name" $name "value" $value) -}}
{{- end -}}
{{- $policies := list -}}
{{- with .exchanges -}}
{{- $policies = list (dict "vhost" $.vhost "name" "federation" "pattern" . "apply-to" "exchanges" "definition" (dict "federation-upstream-set" "all")) -}}
{{- end -}}
{{- toJson (dict "parameters" $parameters "policies" $policies) -}}
{{- end }}
