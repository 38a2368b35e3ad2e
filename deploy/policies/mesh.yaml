# The default preset already admits the stock containers of Istio, Linkerd, Vault, Dapr and Knative.
# This example goes further in two ways: it lets Istio's proxy have a larger limit than it ships
# with, and it admits the sidecar of another injector.
apiVersion: plimsoll.dev/v1alpha1
kind: ResourcePolicy
spec:
  overrides:
    - name: larger-istio-proxy
      match:
        containers: [istio-proxy]
        images: ["*/proxyv2[:@]*", auto]
      containers:
        memory: {allowUnequalUpTo: 2Gi}
    # Matching on both name and image means that naming a container like this one is not enough.
    - name: log-shipper
      match:
        containers: [log-shipper]
        images: ["registry.example/platform/log-shipper:*"]
      containers:
        memory: {allowUnequalUpTo: 256Mi}
