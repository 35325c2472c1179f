{{- $name := include "warren.fullname" . }}
{{- $nodeLabels := include "warren.nodeLabels" . | fromYaml }}
{{- $selector := dict "matchLabels" $nodeLabels }}
{{- $definitions := include "warren.definitions" . | fromYaml }}
{{- $hasDefinitions := or $definitions .Values.definitions.existingSecret -}}
apiVersion: apps/v1
kind: StatefulSet
{{ include "warren.metadata" (list . "") }}
spec:
  replicas: {{ int .Values.replicaCount }}
  serviceName: {{ $name }}-headless
  podManagementPolicy: Parallel # the first pod cannot get ready alone
  {{- if .Values.offline }}
  updateStrategy: {type: OnDelete, rollingUpdate: null}
  {{- else }}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}
  {{- end }}
  selector: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ merge dict $nodeLabels (.Values.podLabels | default dict) | toJson }}
      {{- $checksum := print (include "warren.settings" .) (toJson $definitions) | sha256sum }}
      annotations: {{ merge (dict "checksum/settings" $checksum) (.Values.podAnnotations | default dict) | toJson }}
    spec:
      {{- include "warren.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
      {{- $apart := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $selector }}
      {{- $antiAffinity := dict "preferredDuringSchedulingIgnoredDuringExecution" (list (dict "weight" 100 "podAffinityTerm" $apart)) }}
      {{- if eq .Values.antiAffinity "hard" }}
      {{- $antiAffinity = dict "requiredDuringSchedulingIgnoredDuringExecution" (list $apart) }}
      {{- end }}
      {{- $affinity := .Values.affinity | default dict | deepCopy }}
      affinity: {{ set $affinity "podAntiAffinity" ($affinity.podAntiAffinity | default $antiAffinity) | toJson }}
      {{- $overZones := dict "topologyKey" "topology.kubernetes.io/zone" "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" }}
      topologySpreadConstraints:
        {{- range .Values.topologySpreadConstraints | default (list $overZones) }}
        - {{ set (deepCopy .) "labelSelector" (.labelSelector | default $selector) | toJson }}
        {{- end }}
      containers:
        - name: warren
          {{- include "warren.container" . | nindent 10 }}
          args: [{{ if .Values.offline }}idle{{ else }}serve{{ end }}]
          workingDir: /var/lib/warren
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            - {name: WARREN_CONFIG, value: /etc/warren/settings/warren.toml}
            - {name: WARREN_NODE_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: WARREN_ADVERTISE_HOST, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: WARREN_MEMORY_SIZE, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}}
            {{- include "warren.loginEnv" . | nindent 12 }}
            {{- if .Values.offline }}
            - {name: TMPDIR, value: /var/lib/warren} # for a backup that is piped in
            {{- end }}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            {{- range $portName, $port := include "warren.clientPorts" . | fromYaml }}
            - {name: {{ $portName }}, containerPort: {{ $port }}}
            {{- end }}
            - {name: metrics, containerPort: 15692}
            - {name: raft, containerPort: 25672}
            - {name: gossip, containerPort: 25673}
          {{- if not .Values.offline }}
          # /livez needs no majority: restarts would not bring one back.
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          {{- end }}
          # A node is ready once it has caught up and votes, so a rolling upgrade waits for that.
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            preStop:
              sleep: {seconds: 2} # for the Service to stop sending new clients
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/warren}
            - {name: settings, mountPath: /etc/warren/settings, readOnly: true}
            - {name: secrets, mountPath: /etc/warren/secrets, readOnly: true}
            {{- if $hasDefinitions }}
            - {name: definitions, mountPath: /etc/warren/definitions, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: settings
          configMap: {name: {{ $name | quote }}}
        - name: secrets
          projected:
            defaultMode: 0440
            sources:
              - {{ include "warren.passwordSource" . | indent 16 | trim }}
              - secret:
                  name: {{ include "warren.clusterSecret" . | quote }}
                  items: [{key: {{ .Values.clusterSecret.key | quote }}, path: cluster-secret}]
              {{- with .Values.tls.existingSecret }}
              - secret:
                  name: {{ quote . }}
                  items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
              {{- end }}
              {{- with .Values.tls.clientCASecret }}
              - secret:
                  name: {{ quote . }}
                  items: [{key: ca.crt, path: client-ca.crt}]
              {{- end }}
              {{- include "warren.loginSecrets" . | nindent 14 }}
              {{- range $upstreamName, $upstream := .Values.federation.upstreams }}
              {{- with $upstream.existingSecret }}
              - secret:
                  name: {{ quote . }}
                  items: [{key: {{ $upstream.key | default "uri" | quote }}, path: upstreams/{{ $upstreamName }}}]
              {{- end }}
              {{- end }}
        {{- if $hasDefinitions }}
        - name: definitions
          projected:
            defaultMode: 0440
            sources:
              {{- with .Values.definitions.existingSecret }}
              - secret:
                  name: {{ quote . }}
                  items: [{key: {{ $.Values.definitions.key | quote }}, path: 1-existing.json}]
              {{- end }}
              {{- if $definitions }}
              - secret: {name: {{ $name }}-imports}
              {{- end }}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ ternary "" . (eq . "-") | quote }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.persistence.size | quote }}
