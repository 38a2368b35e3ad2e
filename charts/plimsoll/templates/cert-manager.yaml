{{- with .Values.certificates.certManager }}
{{- if .enabled }}
{{- if not .issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "plimsoll.metadata" (list $ "plimsoll") | nindent 2 }}
spec:
  selfSigned: {}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "plimsoll.metadata" (list $ "plimsoll") | nindent 2 }}
spec:
  secretName: {{ include "plimsoll.foreignSecret" $ }}
  commonName: plimsoll
  dnsNames: [plimsoll.{{ $.Release.Namespace }}.svc]
  issuerRef:
    {{- .issuerRef | default (dict "kind" "Issuer" "name" "plimsoll") | toYaml | nindent 4 }}
{{- end }}
{{- end }}
