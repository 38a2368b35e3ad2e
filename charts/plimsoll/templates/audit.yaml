{{- if (.Values.audit).enabled }}
{{- $selector := dict "app.kubernetes.io/name" "plimsoll" "app.kubernetes.io/component" "audit" }}
{{- $noMesh := include "plimsoll.noMesh" . | fromYaml }}
{{- $prometheus := .Values.audit.prometheus }}
{{- if and (not $prometheus.url) (or $prometheus.existingSecret $prometheus.labels) }}
{{- fail "audit.prometheus.existingSecret and audit.prometheus.labels need audit.prometheus.url" }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "plimsoll.metadata" (list . "plimsoll-audit") | nindent 2 }}
spec:
  replicas: 1
  # The old pod goes first, so that an upgrade needs no room for two.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict) $selector .Values.podLabels (include "plimsoll.labels" . | fromYaml) $noMesh.labels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict) .Values.podAnnotations $noMesh.annotations | toYaml | nindent 8 }}
    # It has no priority class: nothing depends on it, so it must not displace a workload.
    spec:
      {{- include "plimsoll.pod" . | nindent 6 }}
      serviceAccountName: plimsoll-audit
      terminationGracePeriodSeconds: 10
      containers:
        - name: audit
          {{- include "plimsoll.program" . | nindent 10 }}
          resources:
            {{- toYaml .Values.audit.resources | nindent 12 }}
          args:
            - audit
            - --continuous
            - --interval={{ int64 .Values.audit.intervalSeconds }}
            - --sample-interval={{ int64 (.Values.audit.sampleSeconds | default 60) }}
            - --learning-period={{ int64 (.Values.audit.learningPeriodSeconds | default 259200) }}
            {{- if not (dig "heal" true .Values.audit) }}
            - --no-heal
            {{- end }}
            {{- if dig "kubelets" "enabled" true .Values.audit }}
            - --kubelet-account=plimsoll-kubelets
            {{- if dig "kubelets" "insecureTLS" false .Values.audit }}
            - --kubelet-insecure-tls
            {{- end }}
            {{- else }}
            - --no-kubelets
            {{- end }}
            - --host=
            - --ops-port=9090
            - --page-port=8080
            {{- with .Values.audit.clusterName }}
            - {{ printf "--cluster-name=%s" . | quote }}
            {{- end }}
            {{- with $prometheus }}
            {{- if .url }}
            - {{ printf "--prometheus=%s" .url | quote }}
            - --history={{ .history }}
            {{- end }}
            {{- range $name, $value := .labels }}
            - {{ printf "--prometheus-label=%s=%s" $name $value | quote }}
            {{- end }}
            {{- if .existingSecret }}
            {{- $flags := dict "token" "token-file" "headers" "header-file" "ca.crt" "ca-file" }}
            {{- range .secretKeys }}
            - --prometheus-{{ get $flags . }}=/etc/prometheus-credentials/{{ . }}
            {{- end }}
            {{- end }}
            {{- end }}
          ports:
            - {name: ops, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: ops}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 6
          {{- with $prometheus.existingSecret }}
          volumeMounts:
            - {name: prometheus, mountPath: /etc/prometheus-credentials, readOnly: true}
      volumes:
        # Without the Secret, the audit reports a fault and goes on without history.
        - name: prometheus
          secret: {secretName: {{ quote . }}, optional: true}
          {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "plimsoll.metadata" (list . "plimsoll-audit") | nindent 2 }}
spec:
  selector:
    {{- toYaml $selector | nindent 4 }}
  ports:
    - {name: http-audit, port: 9090, targetPort: ops}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "plimsoll.metadata" (list . "plimsoll-audit") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: ops}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  # There is no portable way to select the API server.
  egress: [{}]
{{- end }}
{{- end }}
