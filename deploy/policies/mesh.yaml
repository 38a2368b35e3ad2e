# A mesh injects its containers with resources of its own choosing, which the pod's author cannot
# mend. Istio's ask for less memory than their limit. Both name and image must match, so that an
# application cannot pass for a proxy by its name alone: put your own registry here.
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
