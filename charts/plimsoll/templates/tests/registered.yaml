{{- $noMesh := include "plimsoll.noMesh" . | fromYaml -}}
apiVersion: v1
kind: Pod
metadata:
  {{- include "plimsoll.metadata" (list . "plimsoll-test") | nindent 2 }}
    {{- toYaml $noMesh.labels | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    {{- toYaml $noMesh.annotations | nindent 4 }}
spec:
  {{- include "plimsoll.pod" . | nindent 2 }}
  serviceAccountName: plimsoll
  restartPolicy: Never
  containers:
    - name: test
      {{- include "plimsoll.container" . | nindent 6 }}
      command: [python, -m, webhook.replica.selftest, {{ .Release.Namespace | quote }}]
