{{- /* A RoleBinding for the replicas, and its Role up to `rules`. Takes (list $ NAME NAMESPACE). */}}
{{- define "plimsoll.binding" -}}
{{- $metadata := dict "name" (index . 1) "namespace" (index . 2) "labels" (include "plimsoll.labels" (first .) | fromYaml) -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ index . 1 }}}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: {{ (first .).Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- toYaml $metadata | nindent 2 }}
{{- end }}

{{- $foreignSecret := include "plimsoll.foreignSecret" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "plimsoll.metadata" (list . "plimsoll") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll
  labels:
    {{- include "plimsoll.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces, limitranges]
    verbs: [get, list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  # Not `update`: with it, replicas of 0.2.0 would stop all patching during an upgrade, when they
  # saw their other mutating configuration deleted.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [plimsoll, zzzz-plimsoll]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll
  labels:
    {{- include "plimsoll.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plimsoll}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: {{ .Release.Namespace | quote }}}
{{ include "plimsoll.binding" (list . "plimsoll" .Release.Namespace) }}
rules:
  # Replicas create objects by server-side apply, so resourceNames can restrict `create` too.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [plimsoll-baseline, plimsoll-last-good-policy]
    verbs: [create, patch]
  # The policy, and the learned sizes, of which there is a ConfigMap for each namespace.
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $foreignSecret | default "plimsoll-tls" | quote }}]
    verbs: [list, watch{{ if not $foreignSecret }}, create, patch{{ end }}]
  # The service account owns the objects that replicas create, so uninstalling deletes them too.
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [plimsoll]
    verbs: [get]
{{- if .Values.baseline.enabled }}
{{ include "plimsoll.binding" (list . "plimsoll-baseline" "default") }}
# At first start, replicas list the workloads in `default` to decide whether it joins the baseline.
rules:
  - apiGroups: [""]
    resources: [pods, replicationcontrollers, podtemplates]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list]
{{- end }}
