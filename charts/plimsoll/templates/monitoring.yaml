{{- /* kube-prometheus-stack selects only what is labelled with the name of its own release. */}}
{{- $selected := .Values.monitoring.labels }}
{{- if and (not $selected) (or .Values.monitoring.serviceMonitor.enabled .Values.monitoring.alerts.enabled) }}
{{- $release := "" }}
{{- if .Capabilities.APIVersions.Has "monitoring.coreos.com/v1/Prometheus" }}
{{- range (lookup "monitoring.coreos.com/v1" "Prometheus" "" "").items }}
{{- $release = $release | default (((.spec).serviceMonitorSelector).matchLabels).release | default (((.spec).ruleSelector).matchLabels).release }}
{{- end }}
{{- end }}
{{- $selected = dict "release" ($release | default "kube-prometheus-stack") }}
{{- end }}
{{- $labels := merge (include "plimsoll.labels" . | fromYaml) (default (dict) $selected) }}
{{- $metadata := dict "name" "plimsoll" "namespace" .Release.Namespace "labels" $labels }}
{{- if .Values.monitoring.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: plimsoll
  endpoints:
    - port: http-metrics
    {{- if (.Values.audit).enabled }}
    # Otherwise the `namespace` label of its metrics would be replaced with Plimsoll's own.
    - {port: http-audit, honorLabels: true}
    {{- end }}
{{- end }}
{{- if .Values.monitoring.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  groups:
    {{- range (.Files.Get "alerts.yaml" | fromYaml).groups }}
    {{- if or ($.Values.audit).enabled (ne .name "plimsoll-audit") }}
    {{- list . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}
{{- if (.Values.monitoring.dashboard).enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: plimsoll-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) $labels (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
data:
  {{- dict "plimsoll.json" (.Files.Get "dashboard.json") | toYaml | nindent 2 }}
{{- end }}
