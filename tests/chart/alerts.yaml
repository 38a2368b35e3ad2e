# For `promtool test rules`.
rule_files: [../../charts/plimsoll/alerts.yaml]
tests:
  - name: a healthy replica, with a fault that passes
    interval: 1m
    input_series:
      - {series: plimsoll_audit_last_success_timestamp_seconds, values: 0+60x30}
      - {series: plimsoll_registered, values: 1+0x30}
      - {series: plimsoll_serving_certificate_expiry_timestamp_seconds, values: 31536000+0x30}
      - {series: 'plimsoll_fault{part="watch-policy",cause="unreachable"}', values: 0+0x27 1 1 0}
      - {series: 'plimsoll_repairs_total{part="baseline",cause="deleted"}', values: 0+0x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 29m, exp_samples: []}
  - name: everything wrong at once
    interval: 1m
    input_series:
      - {series: plimsoll_audit_last_success_timestamp_seconds, values: 0+60x30}
      - {series: plimsoll_registered, values: 0+0x30}
      - {series: plimsoll_serving_certificate_expiry_timestamp_seconds, values: 86400+0x30}
      - {series: 'plimsoll_fault{part="policy",cause="invalid"}', values: 1+0x30}
      - {series: 'plimsoll_faults_total{part="watch-policy",cause="silent"}', values: 0+1x30}
      - {series: 'plimsoll_repairs_total{part="baseline",cause="deleted"}', values: 0+0x20 1+0x9}
      - series: 'apiserver_admission_webhook_rejection_count{name="resources.plimsoll.dev",error_type="calling_webhook_error"}'
        values: 0+5x30
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 29m
        exp_samples:
          - {labels: '{alertname="PlimsollCertificateExpiring"}', value: 1}
          - {labels: '{alertname="PlimsollFault"}', value: 1}
          - {labels: '{alertname="PlimsollFaultRecurs"}', value: 1}
          - {labels: '{alertname="PlimsollNotEnforcing"}', value: 1}
          - {labels: '{alertname="PlimsollNotReached"}', value: 1}
          - {labels: '{alertname="PlimsollRepaired"}', value: 1}
  - name: no replica
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="PlimsollDown"}', value: 1}
