{{/* A cluster has one Plimsoll, so names are fixed: the replicas and the CLI rely on them. */}}

{{- define "plimsoll.selector" -}}
app.kubernetes.io/name: plimsoll
app.kubernetes.io/component: webhook
{{- end }}

{{- define "plimsoll.labels" -}}
app.kubernetes.io/name: plimsoll
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of a namespaced object. Takes (list $ NAME). */}}
{{- define "plimsoll.metadata" -}}
name: {{ index . 1 }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "plimsoll.labels" (first .) | nindent 2 }}
{{- end }}

{{- define "plimsoll.image" -}}
{{- with .Values.image -}}
{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- end }}

{{/* The namespaces that are left out, with commas between. */}}
{{- define "plimsoll.excluded" -}}
{{ concat (list "kube-system" .Release.Namespace) .Values.excludeNamespaces | uniq | sortAlpha | join "," }}
{{- end }}

{{/* Tells old replicas from new in a rollout: only those that match the chart write its rules. */}}
{{- define "plimsoll.revision" -}}
{{ list (include "plimsoll.image" .) (include "plimsoll.excluded" .) .Values.baseline | toJson | sha256sum | trunc 12 }}
{{- end }}

{{/* The Secret that someone else fills, or nothing if the replicas make their own certificates. */}}
{{- define "plimsoll.foreignSecret" -}}
{{- with .Values.certificates }}
{{- if and .existingSecret .certManager.enabled }}
{{- fail "set certificates.existingSecret or certificates.certManager.enabled, not both" }}
{{- end }}
{{- .certManager.enabled | ternary "plimsoll-cert-manager" .existingSecret }}
{{- end }}
{{- end }}

{{/* What the replicas' pods and the test's pod share. */}}
{{- define "plimsoll.pod" -}}
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" }}
{{- with get $.Values $field }}
{{ $field }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "plimsoll.container" -}}
image: {{ include "plimsoll.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{- end }}

{{/* A mesh's proxy would stand between the API server and us, and turn it away. */}}
{{- define "plimsoll.noMesh" -}}
labels:
  sidecar.istio.io/inject: "false"
  istio.io/dataplane-mode: none
annotations:
  linkerd.io/inject: disabled
{{- end }}
