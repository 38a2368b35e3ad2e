{{- if (.Values.audit).enabled }}
{{- $policy := .Values.policy | default (.Values.policyFile | default "" | fromYaml).spec | default dict }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "plimsoll.metadata" (list . "plimsoll-audit") | nindent 2 }}
{{- range $kind := list "ClusterRole" "Role" }}
{{- $metadata := dict "name" "plimsoll-audit" "labels" (include "plimsoll.labels" $ | fromYaml) }}
{{- if eq $kind "Role" }}
{{- $_ := set $metadata "namespace" $.Release.Namespace }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: plimsoll-audit}
subjects:
  - {kind: ServiceAccount, name: plimsoll-audit, namespace: {{ $.Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- if eq $kind "Role" }}
  - apiGroups: [""]
    resources: [configmaps]
    # RBAC cannot match a prefix, so the admission policy below confines the writes to the store.
    verbs: [get, list, create, update, delete]
  {{- if dig "kubelets" "enabled" true $.Values.audit }}
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [plimsoll-kubelets]
    verbs: [create]
  {{- end }}
  # Its arguments stand in for the webhook configuration while the emergency switch is on.
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [plimsoll]
    verbs: [get]
  {{- else }}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [namespaces, nodes], verbs: [get, list]}
  - apiGroups: [""]
    resources: [limitranges, resourcequotas, podtemplates, replicationcontrollers]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list]
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list]}
  # Each team's copy of its own sizes. It is written by server-side apply, so the name binds.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [plimsoll-sizes]
    verbs: [create, patch]
  {{- if dig "heal" true $.Values.audit }}
  - {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  {{- end }}
  # The custom kinds that every policy covers, and those that yours adds.
  - {apiGroups: [apps.kruise.io], resources: [clonesets], verbs: [list]}
  - {apiGroups: [apps.openshift.io], resources: [deploymentconfigs], verbs: [list]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [list]}
  - {apiGroups: [keda.sh], resources: [scaledjobs], verbs: [list]}
  - {apiGroups: [serving.knative.dev], resources: [services], verbs: [list]}
  {{- range $policy.workloads }}
  {{- /* Helm does not validate a policyFile, and a mistake there must not grant Secrets. */}}
  {{- if regexMatch "^[a-z0-9-]+(\\.[a-z0-9-]+)+/[a-z][a-z0-9-]*$" (printf "%v/%v" .group .resource) }}
  - {apiGroups: [{{ quote .group }}], resources: [{{ quote .resource }}], verbs: [list]}
  {{- end }}
  {{- end }}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list]}
  - {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}
  # A changed request moves an autoscaler's target.
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list]}
  - {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [list]}
  # These two lead to the live policy.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [plimsoll]
    verbs: [get]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: [plimsoll]
    verbs: [get]
  # This ClusterRole owns the reports, so uninstalling deletes them too.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [plimsoll-audit]
    verbs: [get]
  # After a restart, its own Events say which kills have been counted. Kubelets' show evictions.
  - {apiGroups: [""], resources: [events], verbs: [list, watch, create, patch]}
  {{- range $group, $resource := dict "openreports.io" "reports" "wgpolicyk8s.io" "policyreports" }}
  - {apiGroups: [{{ $group }}], resources: [{{ $resource }}], verbs: [list]}
  - apiGroups: [{{ $group }}]
    resources: [{{ $resource }}]
    resourceNames: [plimsoll{{ range untilStep 2 21 1 }}, plimsoll-{{ . }}{{ end }}]
    verbs: [create, patch, delete]
  {{- end }}
  {{- end }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: plimsoll-audit
  labels:
    {{- include "plimsoll.labels" . | nindent 4 }}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: audit-pod
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:plimsoll-audit"
  validations:
    - expression: request.name.startsWith("plimsoll-sizes-")
      message: the audit pod writes only the store of learned sizes
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: plimsoll-audit
  labels:
    {{- include "plimsoll.labels" . | nindent 4 }}
spec: {policyName: plimsoll-audit, validationActions: [Deny]}
{{- if dig "kubelets" "enabled" true .Values.audit }}
---
# Every kubelet sees this account's token, so it has no other right.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "plimsoll.metadata" (list . "plimsoll-kubelets") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll-kubelets
  labels:
    {{- include "plimsoll.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes/metrics, nodes/stats], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll-kubelets
  labels:
    {{- include "plimsoll.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plimsoll-kubelets}
subjects:
  - {kind: ServiceAccount, name: plimsoll-kubelets, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
{{- end }}
