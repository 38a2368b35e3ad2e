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
          summary: No Plimsoll replica is reporting metrics, so new pods may be unpatched or refused.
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
  # Leave this group out if the continuous audit does not run.
  - name: plimsoll-audit
    rules:
      - alert: PlimsollLimitKilled
        expr: max by (namespace) (plimsoll_audit_unanswered_kills) > 0
        labels: {severity: warning}
        annotations:
          summary: "A pod in {{ $labels.namespace }} was OOMKilled or evicted at a limit that Plimsoll set, and the limit has not been raised."
      - alert: PlimsollRaiseWithheld
        expr: max by (namespace) (plimsoll_audit_raises_withheld) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A workload in {{ $labels.namespace }} needs a larger limit than Plimsoll may give it."
      - alert: PlimsollRunningUnenforced
        expr: max by (namespace) (plimsoll_audit_risks{type="running-unenforced"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Pods in {{ $labels.namespace }}, which is enforced, lack their patch or break the policy."
      - alert: PlimsollExceptionExpiring
        expr: >-
          max by (exception, index) (plimsoll_audit_exception_expiry_timestamp_seconds) - time() > 0 < 14 * 86400
          and max by (exception, index) (plimsoll_audit_exception_workloads) > 0
        labels: {severity: warning}
        annotations:
          summary: "The exception {{ $labels.exception }} ends within 14 days, and still matches workloads."
      - alert: PlimsollAuditStale
        expr: >-
          time() - max(plimsoll_audit_last_success_timestamp_seconds)
          > 2 * max(plimsoll_audit_interval_seconds + plimsoll_audit_pass_duration_seconds)
          or absent(plimsoll_audit_last_success_timestamp_seconds)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The continuous audit is not running or cannot finish a pass. Admission is not affected.
