# For `promtool test rules`.
rule_files: [../../charts/plimsoll/alerts.yaml]
tests:
  - name: a healthy audit, with a kill that was answered, a raise that was briefly withheld, and exceptions that need nothing
    interval: 1m
    input_series:
      - {series: plimsoll_registered, values: 1+0x60}
      - {series: plimsoll_audit_interval_seconds, values: 600+0x60}
      - {series: plimsoll_audit_pass_duration_seconds, values: 0+0x60}
      - {series: plimsoll_audit_last_success_timestamp_seconds, values: 0+0x10 660+0x10 1320+0x10 1980+0x10 2640+0x10 3300+0x5}
      - {series: 'plimsoll_audit_last_kill_timestamp_seconds{namespace="shop"}', values: _x58 3480+0x2}
      - {series: 'plimsoll_audit_kills_total{namespace="shop"}', values: 0+0x57 1+0x2}
      - {series: 'plimsoll_audit_risks{namespace="shop",type="killed"}', values: _x58 1+0x2}
      - {series: 'plimsoll_audit_raises_withheld{namespace="shop"}', values: _x56 1+0x4}
      - {series: 'plimsoll_audit_risks{namespace="shop",type="unmeasured"}', values: 3+0x60}
      - {series: 'plimsoll_audit_risks{namespace="rolling",type="running-unenforced"}', values: _x50 1+0x10}
      - {series: 'plimsoll_audit_exception_expiry_timestamp_seconds{exception="later",index="0"}', values: 1296000+0x60}
      - {series: 'plimsoll_audit_exception_workloads{exception="later",index="0"}', values: 2+0x60}
      - {series: 'plimsoll_audit_exception_expiry_timestamp_seconds{exception="unused",index="1"}', values: 86400+0x60}
      - {series: 'plimsoll_audit_exception_workloads{exception="unused",index="1"}', values: 0+0x60}
      - {series: 'plimsoll_audit_exception_expiry_timestamp_seconds{exception="ended",index="2"}', values: 60+0x60}
      - {series: 'plimsoll_audit_exception_workloads{exception="ended",index="2"}', values: 2+0x60}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 59m, exp_samples: []}
  - name: everything wrong at once
    interval: 1m
    input_series:
      - {series: plimsoll_registered, values: 1+0x60}
      - {series: plimsoll_audit_interval_seconds, values: 600+0x60}
      - {series: plimsoll_audit_pass_duration_seconds, values: 30+0x60}
      - {series: plimsoll_audit_last_success_timestamp_seconds, values: 600+0x60}
      - {series: 'plimsoll_audit_last_kill_timestamp_seconds{namespace="shop"}', values: _x58 3480+0x2}
      - {series: 'plimsoll_audit_unanswered_kills{namespace="shop"}', values: _x58 1+0x2}
      - {series: 'plimsoll_audit_raises_withheld{namespace="leaky"}', values: _x50 1+0x10}
      - {series: 'plimsoll_audit_risks{namespace="agents",type="running-unenforced"}', values: 1+0x60}
      - {series: 'plimsoll_audit_exception_expiry_timestamp_seconds{exception="legacy",index="0"}', values: 1209600+0x60}
      - {series: 'plimsoll_audit_exception_workloads{exception="legacy",index="0"}', values: 2+0x60}
    promql_expr_test:
      - expr: count by (alertname, namespace, exception) (ALERTS{alertstate="firing"})
        eval_time: 59m
        exp_samples:
          - {labels: '{alertname="PlimsollAuditStale"}', value: 1}
          - {labels: '{alertname="PlimsollExceptionExpiring",exception="legacy"}', value: 1}
          - {labels: '{alertname="PlimsollLimitKilled",namespace="shop"}', value: 1}
          - {labels: '{alertname="PlimsollRaiseWithheld",namespace="leaky"}', value: 1}
          - {labels: '{alertname="PlimsollRunningUnenforced",namespace="agents"}', value: 1}
  - name: no audit pod
    interval: 1m
    input_series:
      - {series: plimsoll_registered, values: 1+0x20}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 10m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="PlimsollAuditStale"}', value: 1}
