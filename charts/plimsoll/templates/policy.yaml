{{- if and .Values.policy .Values.policyFile }}
{{- fail "set policy or policyFile, not both" }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "plimsoll.metadata" (list . "plimsoll-policy") | nindent 2 }}
data:
  {{- $document := dict "apiVersion" "plimsoll.dev/v1alpha1" "kind" "ResourcePolicy" "spec" (.Values.policy | default dict) }}
  {{- dict "policy.yaml" (.Values.policyFile | default (printf "%s\n" (toYaml $document))) | toYaml | nindent 2 }}
