# A service mesh sets the resources of the containers that it injects, so they are not in the pod's
# template for its author to fix. Istio's containers request less memory than their limit.
# Each override matches on both name and image, so that an application cannot use it just by naming
# a container like a proxy. Replace the leading `*` of each image with your own registry.
apiVersion: plimsoll.dev/v1alpha1
kind: ResourcePolicy
spec:
  overrides:
    - name: istio
      match:
        containers: [istio-proxy, istio-init, istio-validation]
        images: ["*/istio/proxyv2:*"]
      containers:
        memory:
          requestEqualsLimit: false
          limit: {max: 1Gi}
    - name: linkerd
      match:
        containers: [linkerd-proxy, linkerd-init, linkerd-network-validator]
        images: ["*/linkerd/*"]
      containers:
        memory:
          limit: {default: 128Mi, max: 1Gi}
