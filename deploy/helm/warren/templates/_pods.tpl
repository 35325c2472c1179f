{{/* What the nodes, the hook and the test have in common. */}}
{{- define "warren.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext: {{ toJson .Values.podSecurityContext }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
{{- with get $.Values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "warren.container" -}}
{{- if regexMatch "[:@][^/]*$" .Values.image.repository -}}
{{- fail "image.repository ends in a tag or a digest: put that in image.tag, as 1.2.3 or 1.2.3@sha256:..." -}}
{{- end -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext: {{ toJson .Values.securityContext }}
{{- end }}

{{- define "warren.passwordSource" -}}
secret:
  name: {{ include "warren.adminSecret" . | quote }}
  items: [{key: {{ .Values.auth.key | quote }}, path: password}]
{{- end }}

{{- define "warren.loginEnv" -}}
- {name: WARREN_USER, value: {{ .Values.auth.username | replace "$" "$$" | quote }}}
- {name: WARREN_PASSWORD_FILE, value: /etc/warren/secrets/password}
{{- end }}

{{/* A pod's spec that runs one command as the first user. Takes the root and the arguments. */}}
{{- define "warren.commandPod" -}}
{{- $args := last . }}
{{- with first . -}}
{{ include "warren.pod" . }}
restartPolicy: Never
containers:
  - name: warren
    {{- include "warren.container" . | nindent 4 }}
    args: {{ toJson $args }}
    terminationMessagePolicy: FallbackToLogsOnError
    resources:
      requests: {cpu: 50m, memory: 64Mi}
      limits: {memory: 128Mi}
    env:
      {{- include "warren.loginEnv" . | nindent 6 }}
      {{- $host := include "warren.host" . }}
      {{- if .Values.tls.only }}
      - {name: WARREN_URL, value: "https://{{ $host }}:15671"}
      - {name: SSL_CERT_DIR, value: /etc/warren/secrets/authority}
      {{- else }}
      - {name: WARREN_URL, value: "http://{{ $host }}:15672"}
      {{- end }}
      {{- if eq (first $args) "prepare-replicas" }}
      # The hook runs before the ConfigMap changes, so it learns there how many pods the release has now.
      - name: INSTALLED_SETTINGS
        valueFrom:
          configMapKeyRef: {name: {{ include "warren.fullname" . | quote }}, key: warren.toml, optional: true}
      {{- end }}
      {{- if and .Values.tls.only .Values.tls.requireClientCert (eq (first $args) "round-trip") }}
      - {name: WARREN_CERT_FILE, value: /etc/warren/secrets/tls.crt}
      - {name: WARREN_KEY_FILE, value: /etc/warren/secrets/tls.key}
      {{- end }}
    volumeMounts:
      - {name: secrets, mountPath: /etc/warren/secrets, readOnly: true}
volumes:
  - name: secrets
    projected:
      defaultMode: 0440
      sources:
        - {{ include "warren.passwordSource" . | indent 10 | trim }}
        {{- if .Values.tls.only }}
        - secret:
            name: {{ .Values.tls.existingSecret | quote }}
            optional: true # a public authority's certificate comes without ca.crt
            items:
              - {key: ca.crt, path: authority/ca.crt}
              {{- if .Values.tls.requireClientCert }}
              - {key: tls.crt, path: tls.crt}
              - {key: tls.key, path: tls.key}
              {{- end }}
        {{- end }}
{{- end }}
{{- end }}

{{- define "warren.commandLabels" -}}
{{- $own := include "warren.releaseLabels" . | fromYaml }}
{{- toJson (merge (dict "app.kubernetes.io/component" "command") $own (.Values.podLabels | default dict)) }}
{{- end }}
