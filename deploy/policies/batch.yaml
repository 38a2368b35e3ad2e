# Services reserve the CPU that they need. In batch namespaces, a pod labelled as a scavenger
# reserves none and soaks up what is idle. Its memory is still reserved in full, since memory
# cannot be taken back without a kill.
apiVersion: plimsoll.dev/v1alpha1
kind: ResourcePolicy
spec:
  containers:
    cpu:
      request: {min: 10m}
  overrides:
    - name: scavengers
      match:
        namespaces: [batch, batch-*]
        podSelector:
          matchLabels: {tier: scavenger}
      containers:
        cpu:
          request: {default: 0, min: null, max: 0}
        memory:
          limit: {max: 4Gi}
