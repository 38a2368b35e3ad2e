# The demo's bad example: it reserves 1Gi of memory and may use 2Gi.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: overcommitted
spec:
  selector:
    matchLabels: {app: overcommitted}
  template:
    metadata:
      labels: {app: overcommitted}
    spec:
      containers:
        - name: app
          image: busybox:1.37
          command: [sleep, "3600"]
          resources:
            requests: {memory: 1Gi}
            limits: {memory: 2Gi}
