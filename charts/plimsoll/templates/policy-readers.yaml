{{- /* What `plimsoll audit -n` and `plimsoll check --cluster` read outside the user's namespace. */}}
{{- if .Values.policyReaderGroups }}
{{- range $kind := list "ClusterRole" "Role" }}
{{- $metadata := dict "name" "plimsoll-policy-reader" "labels" (include "plimsoll.labels" $ | fromYaml) }}
{{- if eq $kind "Role" }}
{{- $_ := set $metadata "namespace" $.Release.Namespace }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: plimsoll-policy-reader}
subjects:
  {{- range $.Values.policyReaderGroups }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- if eq $kind "Role" }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [plimsoll-policy, plimsoll-last-good-policy, plimsoll-baseline]
    verbs: [get]
  # Its arguments stand in for the webhook configuration while the emergency switch is on.
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [plimsoll]
    verbs: [get]
  {{- else }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [plimsoll]
    verbs: [get]
  # Its subject names Plimsoll's namespace while the emergency switch is on.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: [plimsoll]
    verbs: [get]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get, list]
  {{- end }}
{{- end }}
{{- end }}
