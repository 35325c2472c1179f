{{- range $suffix, $secret := dict "-admin" .Values.auth "-cluster" .Values.clusterSecret }}
{{- if not $secret.existingSecret }}
{{- $name := print (include "warren.fullname" $) $suffix }}
{{- $kept := (lookup "v1" "Secret" $.Release.Namespace $name).data }}
{{- if and $kept (not (hasKey $kept $secret.key)) }}
{{- fail (printf "the Secret %s has no key %q, and a new secret would not fit the volumes" $name $secret.key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
{{ include "warren.metadata" (list $ $suffix) }}
  annotations:
    helm.sh/resource-policy: keep # as the volumes are, which are of no use without it
data: {{ $kept | default (dict $secret.key (randAlphaNum 43 | b64enc)) | toJson }}
{{- end }}
{{- end }}
{{- with include "warren.definitions" . | fromYaml }}
---
apiVersion: v1
kind: Secret
{{ include "warren.metadata" (list $ "-imports") }}
data: {{ toJson . }}
{{- end }}
