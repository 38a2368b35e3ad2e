{{- if and .Values.hostNetwork (eq (int .Values.ports.admission) 10250) }}
{{- fail "on the host's network the kubelet has port 10250: set ports.admission to a free one" }}
{{- end }}
{{- $noMesh := include "plimsoll.noMesh" . | fromYaml -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "plimsoll.metadata" (list . "plimsoll") | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  # Gives every node time to route to a new replica before an old one stops. On install, it gives
  # the first replica time to register the webhooks before `helm --wait` returns.
  minReadySeconds: 5
  strategy:
    rollingUpdate:
      {{- if .Values.hostNetwork }}
      # Replicas use host ports, so a surge replica would need an extra node.
      maxSurge: 0
      maxUnavailable: 1
      {{- else }}
      maxSurge: 100%
      maxUnavailable: 0
      {{- end }}
  selector:
    matchLabels:
      {{- include "plimsoll.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "plimsoll.selector" . | fromYaml) .Values.podLabels (include "plimsoll.labels" . | fromYaml) $noMesh.labels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict) .Values.podAnnotations $noMesh.annotations | toYaml | nindent 8 }}
    spec:
      {{- include "plimsoll.pod" . | nindent 6 }}
      serviceAccountName: plimsoll
      priorityClassName: {{ .Values.priorityClassName | default "plimsoll" | quote }}
      terminationGracePeriodSeconds: 30
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        # Not a second spread constraint: the scheduler would ignore both on nodes with no zone.
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels:
                    {{- include "plimsoll.selector" . | nindent 20 }}
        {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "plimsoll.selector" . | nindent 14 }}
        {{- end }}
      containers:
        - name: plimsoll
          {{- include "plimsoll.container" . | nindent 10 }}
          args:
            - serve
            - --cluster-namespace={{ .Release.Namespace }}
            - --revision={{ include "plimsoll.revision" . }}
            {{- range include "plimsoll.excluded" . | splitList "," }}
            - --exclude-namespace={{ . }}
            {{- end }}
            - --fail-open={{ include "plimsoll.failOpen" . }}
            {{- if not .Values.baseline.enabled }}
            - --no-baseline
            {{- end }}
            {{- with include "plimsoll.foreignSecret" . }}
            - --tls-secret={{ . }}
            {{- else }}
            - --certificate-lifetime={{ int64 .Values.certificates.lifetimeSeconds }}
            {{- end }}
            - --lame-duck=10
            - --host=
            - --port={{ .Values.ports.admission }}
            - --ops-port={{ .Values.ports.ops }}
            - --dry-run-port={{ .Values.ports.dryRun }}
            {{- if .Values.dryRun.service.enabled }}
            - --dry-run-host=
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: admission, containerPort: {{ .Values.ports.admission }}}
            - {name: ops, containerPort: {{ .Values.ports.ops }}}
            - {name: dry-run, containerPort: {{ .Values.ports.dryRun }}}
          # Probe often, so that a new replica gets traffic at once. Tolerate several failures,
          # because a slow replica is better than none.
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        # Python's ssl module loads keys only from files. A memory volume keeps them off the disk.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 8Mi}
