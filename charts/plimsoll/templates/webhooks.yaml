{{- /*
The webhooks have no caBundle or rules here. Replicas write those fields, and the matchConditions
that skip complete pods and choose between "resources" and "resources-fail-open". They start
intercepting pods only once the API server can reach them. So the chart always renders the same
output, and a failed install blocks nothing.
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

{{- /* The start of a configuration. Takes (list $ KIND NAME). */}}
{{- define "plimsoll.configuration" -}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ index . 1 }}WebhookConfiguration
metadata:
  name: {{ index . 2 }}
  labels:
    {{- include "plimsoll.labels" (first .) | nindent 4 }}
  annotations:
    plimsoll.dev/revision: {{ include "plimsoll.revision" (first .) | quote }}
    plimsoll.dev/baseline: {{ (first .).Values.baseline.enabled | ternary "enabled" "disabled" }}
    plimsoll.dev/fail-open: {{ include "plimsoll.failOpen" (first .) }}
    # Otherwise AKS edits each namespaceSelector, and the next `helm upgrade` conflicts with it.
    admissions.enforcer/disabled: "true"
{{- end }}

{{ include "plimsoll.configuration" (list . "Mutating" "zzzz-plimsoll") }}
webhooks:
  # Patches pods. The name above puts it after other webhooks, so that it sees the containers that
  # they add. It fails open, since the validating webhook refuses a pod that it missed.
  {{- include "plimsoll.entry" (dict "root" . "path" "/mutate" "name" "defaults" "failurePolicy" "Ignore") | nindent 2 }}

{{- $entry := dict "root" . "path" "/validate" }}
{{ include "plimsoll.configuration" (list . "Validating" "plimsoll") }}
webhooks:
  {{- include "plimsoll.entry" (merge (dict "name" "resources" "failurePolicy" .Values.webhook.failurePolicy) $entry) | nindent 2 }}
  {{- include "plimsoll.entry" (merge (dict "name" "resources-fail-open" "failurePolicy" "Ignore") $entry) | nindent 2 }}
  # Validates the policy. It fails open, so that an upgrade or rollback works during an outage.
  {{- include "plimsoll.entry" (merge (dict "name" "policy" "failurePolicy" "Ignore" "only" "object.metadata.?name.orValue('') == 'plimsoll-policy'") $entry) | nindent 2 }}
  # Matches only the dry-run request with which replicas test that the API server can reach them.
  # It fails closed, so that the API server tells them why a call failed.
  {{- include "plimsoll.entry" (merge (dict "name" "canary" "failurePolicy" "Fail" "only" "object.metadata.?name.orValue('') == 'plimsoll-last-good-policy' && request.dryRun") $entry) | nindent 2 }}
