{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- $peers := dict "admission" .admissionFrom "ops" .metricsFrom }}
{{- if $.Values.dryRun.service.enabled }}
{{- $_ := set $peers "dry-run" .dryRunFrom }}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "plimsoll.metadata" (list $ "plimsoll") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "plimsoll.selector" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- range $port, $from := $peers }}
    - ports: [{port: {{ $port }}}]
      {{- with $from }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  # Replicas must reach the API server, even in a namespace that denies egress by default. There is
  # no portable way to select the API server, so all egress is allowed.
  egress: [{}]
{{- end }}
{{- end }}
