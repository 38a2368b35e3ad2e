# It needs 800Mi, and does not say so.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hungry
spec:
  selector:
    matchLabels: {app: hungry}
  template:
    metadata:
      labels: {app: hungry}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: app
          image: plimsoll:dev
          command:
            - python3
            - -c
            - |
              import socket
              held = b"x" * (800 << 20)
              server = socket.create_server(("", 8080))
              while True:
                  server.accept()[0].close()
          readinessProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 2
