{{/* The settings of OAuth, LDAP and the PROXY protocol. */}}
{{- define "warren.loginSettings" -}}
{{- with .Values.oauth }}
{{- if ne (empty .issuer) (empty .resourceServerId) }}
{{- fail "oauth.issuer and oauth.resourceServerId go together" }}
{{- end }}
{{- if .issuer }}
oauth-issuer = {{ toJson .issuer }}
oauth-resource-server-id = {{ toJson .resourceServerId }}
{{- end }}
{{- with .clientId }}
oauth-client-id = {{ toJson . }}
{{- end }}
{{- if .caSecret }}
oauth-ca-file = "/etc/warren/secrets/oauth-ca.crt"
{{- end }}
{{- if .clientSecret }}
oauth-client-secret-file = "/etc/warren/secrets/oauth-client-secret"
{{- end }}
{{- end }}
{{- with .Values.ldap }}
{{- if ne (empty .urls) (empty .groups) }}
{{- fail "ldap.urls and ldap.groups go together" }}
{{- end }}
{{- if .urls }}
ldap-urls = {{ toJson .urls }}
ldap-groups = [
{{- range $group, $scopes := .groups }}
  {{ printf "%s -> %s" $group (join " " $scopes) | toRawJson }},
{{- end }}
]
{{- end }}
{{- if .caSecret }}
ldap-ca-file = "/etc/warren/secrets/ldap-ca.crt"
{{- end }}
{{- if .bindPasswordSecret }}
ldap-bind-password-file = "/etc/warren/secrets/ldap-bind-password"
{{- end }}
{{- end }}
{{- with .Values.proxyProtocol }}
{{- if .from }}
proxy-protocol-from = {{ toJson .from }}
proxy-protocol-listeners = {{ .listeners | default list | toJson }}
{{- end }}
{{- end }}
{{- end }}

{{/* The sources of the files that those settings name. */}}
{{- define "warren.loginSecrets" -}}
{{- $oauth := .Values.oauth | default dict }}
{{- $ldap := .Values.ldap | default dict }}
{{- $files := list
  (list $oauth.caSecret "ca.crt" "oauth-ca.crt")
  (list $oauth.clientSecret "client-secret" "oauth-client-secret")
  (list $ldap.caSecret "ca.crt" "ldap-ca.crt")
  (list $ldap.bindPasswordSecret "password" "ldap-bind-password") }}
{{- range $files }}
{{- if first . }}
- secret: {name: {{ first . | quote }}, items: [{key: {{ index . 1 }}, path: {{ last . }}}]}
{{- end }}
{{- end }}
{{- end }}
