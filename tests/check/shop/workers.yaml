# Four spaces, flow style and anchors.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: workers}
spec:
    serviceName: workers
    selector: {matchLabels: {app: workers}}
    template:
        metadata: {labels: {app: workers}}
        spec:
            containers:
                - &worker
                  name: mail
                  image: registry.example/worker:1
                  resources: &small
                      requests: {cpu: 100m, memory: 64Mi}
                      limits: {memory: 128Mi}
                - <<: *worker
                  name: invoices
                - {name: audit, image: "registry.example/worker:1", resources: *small}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
    schedule: "0 3 * * *"
    jobTemplate:
        spec:
            template:
                spec:
                    restartPolicy: Never
                    containers:
                        - name: report
                          image: registry.example/report:1
                          resources:
                              requests: {memory: 2G}
                              limits: {memory: 1G}
