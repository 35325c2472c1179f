{{- if .Values.ingress.enabled -}}
{{- $host := required "ingress.enabled needs ingress.host" .Values.ingress.host -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "warren.metadata" (list . "") }}
  {{- with .Values.ingress.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - {secretName: {{ quote . }}, hosts: [{{ quote $host }}]}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "warren.fullname" . | quote }}
                port: {name: {{ ternary "https" "http" .Values.tls.only }}}
{{- end }}
