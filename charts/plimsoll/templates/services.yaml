apiVersion: v1
kind: Service
metadata:
  {{- include "plimsoll.metadata" (list . "plimsoll") | nindent 2 }}
spec:
  selector:
    {{- include "plimsoll.selector" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: admission}
    - {name: http-metrics, port: 9090, targetPort: ops}
{{- if .Values.dryRun.service.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "plimsoll.metadata" (list . "plimsoll-dry-run") | nindent 2 }}
spec:
  selector:
    {{- include "plimsoll.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: dry-run}
{{- end }}
