# Every container must request at least 10m of CPU. The exception is a pod labelled
# `tier: scavenger` in a batch namespace: it requests no CPU, and runs on whatever is idle. Its
# memory is still reserved in full, because a node can reclaim memory only by killing a process.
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
