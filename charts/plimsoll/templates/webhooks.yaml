{{- /*
Entries have no caBundle and no rules here. The replicas write those, and the match conditions
that divide requests between the first two, once the API server is known to reach them.
So every render is the same, and an install that fails intercepts nothing.
*/}}

{{- define "plimsoll.entry" -}}
- name: {{ .name }}.plimsoll.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: {{ .failurePolicy }}
  timeoutSeconds: {{ .root.Values.webhook.timeoutSeconds }}
  {{- if eq .path "/mutate" }}
  reinvocationPolicy: IfNeeded
  {{- end }}
  clientConfig:
    service:
      name: plimsoll
      namespace: {{ .root.Release.Namespace | quote }}
      path: {{ .path }}
      port: 443
  namespaceSelector:
    matchExpressions:
      - key: kubernetes.io/metadata.name
        {{- if .only }}
        operator: In
        values: [{{ .root.Release.Namespace | quote }}]
        {{- else }}
        operator: NotIn
        values: {{ include "plimsoll.excluded" .root | splitList "," | toJson }}
        {{- end }}
  {{- with .only }}
  matchConditions:
    - name: only
      expression: {{ quote . }}
  {{- end }}
{{- end }}

{{- range $kind, $path := dict "Mutating" "/mutate" "Validating" "/validate" }}
{{- $entry := dict "root" $ "path" $path }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  name: plimsoll
  labels:
    {{- include "plimsoll.labels" $ | nindent 4 }}
  annotations:
    plimsoll.dev/revision: {{ include "plimsoll.revision" $ | quote }}
    plimsoll.dev/baseline: {{ $.Values.baseline.enabled | ternary "enabled" "disabled" }}
webhooks:
  {{- include "plimsoll.entry" (merge (dict "name" "resources" "failurePolicy" $.Values.webhook.failurePolicy) $entry) | nindent 2 }}
  {{- include "plimsoll.entry" (merge (dict "name" "resources-fail-open" "failurePolicy" "Ignore") $entry) | nindent 2 }}
  {{- if eq $kind "Validating" }}
  # Fails open, so that an upgrade or a rollback can mend an outage.
  {{- include "plimsoll.entry" (merge (dict "name" "policy" "failurePolicy" "Ignore" "only" "object.metadata.?name.orValue('') == 'plimsoll-policy'") $entry) | nindent 2 }}
  # Takes only the replicas' own dry run. Fails closed, so that they learn why a call failed.
  {{- include "plimsoll.entry" (merge (dict "name" "canary" "failurePolicy" "Fail" "only" "object.metadata.?name.orValue('') == 'plimsoll-last-good-policy' && request.dryRun") $entry) | nindent 2 }}
  {{- end }}
{{- end }}
