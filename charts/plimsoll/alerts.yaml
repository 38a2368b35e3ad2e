# Prometheus alerting rules. `monitoring.alerts.enabled` wraps them in a PrometheusRule; without
# the operator, load this file as it is. docs/runbook.md says what to do about each.
groups:
  - name: plimsoll
    rules:
      - alert: PlimsollDown
        expr: absent(plimsoll_registered)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Plimsoll replica is reporting metrics, so enforced namespaces may be refusing new pods.
      - alert: PlimsollNotReached
        expr: sum(rate(apiserver_admission_webhook_rejection_count{name="resources.plimsoll.dev", error_type="calling_webhook_error"}[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The API server refuses requests because it cannot call Plimsoll.
      - alert: PlimsollNotEnforcing
        expr: max(plimsoll_registered) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The API server does not send pods to Plimsoll, so nothing is checked.
      - alert: PlimsollFault
        expr: max by (part, cause) (plimsoll_fault) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.part }}: {{ $labels.cause }}. Replicas keep serving from their cached state."
      - alert: PlimsollFaultRecurs
        expr: max by (part, cause) (increase(plimsoll_faults_total{cause!="expired"}[30m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.part }}: {{ $labels.cause }}. This fault keeps recurring."
      - alert: PlimsollRepaired
        expr: sum by (part, cause) (increase(plimsoll_repairs_total[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.part }} was {{ $labels.cause }}, and has been repaired. Find out what changed it."
      - alert: PlimsollCertificateExpiring
        expr: min(plimsoll_serving_certificate_expiry_timestamp_seconds > 0) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A replica's certificate expires within a week, and has not been renewed.
