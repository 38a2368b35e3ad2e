# The storefront, as a person would write it.
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  ports: [{port: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: &labels
      app: web
  template:
    metadata:
      labels: *labels
    spec:
      initContainers:
      - name: migrate
        image: registry.example/web:1
        command:
        - sh
        - -c
        - |
          migrate && echo done
      containers:
      - name: web
        image: registry.example/web:1
        resources:
          requests:
            cpu: 0.5
            memory: "256Mi" # at rest
          limits:
            cpu: 0
            memory: "1Gi"   # at Christmas
        ports:
        - containerPort: 8080
      - name: cache
        image: registry.example/cache:1
        resources: {}
