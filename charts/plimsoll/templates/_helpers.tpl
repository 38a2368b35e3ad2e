{{/* Object names are fixed: a cluster has one installation, and the replicas and CLI find it by name. */}}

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

{{/* The excluded namespaces, separated by commas. */}}
{{- define "plimsoll.excluded" -}}
{{ concat (list "kube-system" .Release.Namespace) .Values.excludeNamespaces | uniq | sortAlpha | join "," }}
{{- end }}

{{/* Whose pods are admitted while no replica answers. After `helm upgrade --reuse-values`,
controllersFailOpen may be absent. */}}
{{- define "plimsoll.failOpen" -}}
{{- if eq .Values.webhook.failurePolicy "Ignore" }}everything
{{- else if dig "controllersFailOpen" true .Values.webhook }}controllers
{{- else }}daemon-sets
{{- end }}
{{- end }}

{{/* Tells old replicas from new ones during a rollout. Only replicas whose --revision matches the
annotation on the webhook configurations may update the webhooks' rules. */}}
{{- define "plimsoll.revision" -}}
{{ list (include "plimsoll.image" .) (include "plimsoll.excluded" .) .Values.baseline (include "plimsoll.failOpen" .) | toJson | sha256sum | trunc 12 }}
{{- end }}

{{/* The TLS Secret that the user or cert-manager supplies. Empty if replicas issue their own. */}}
{{- define "plimsoll.foreignSecret" -}}
{{- with .Values.certificates }}
{{- if and .existingSecret .certManager.enabled }}
{{- fail "set certificates.existingSecret or certificates.certManager.enabled, not both" }}
{{- end }}
{{- .certManager.enabled | ternary "plimsoll-cert-manager" .existingSecret }}
{{- end }}
{{- end }}

{{/* Pod fields shared by the replicas, the audit and the `helm test` pod. */}}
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

{{/* Container fields shared by every pod. */}}
{{- define "plimsoll.program" -}}
image: {{ include "plimsoll.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{- define "plimsoll.container" -}}
{{ include "plimsoll.program" . }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{- end }}

{{/* Opts out of service meshes, whose proxy would reject connections from the API server. */}}
{{- define "plimsoll.noMesh" -}}
labels:
  sidecar.istio.io/inject: "false"
  istio.io/dataplane-mode: none
annotations:
  linkerd.io/inject: disabled
{{- end }}
