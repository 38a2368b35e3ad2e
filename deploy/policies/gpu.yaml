# Allows GPUs only in namespaces labelled `gpu: allowed`. Containers there also get larger memory
# and storage defaults, for models and data.
apiVersion: plimsoll.dev/v1alpha1
kind: ResourcePolicy
spec:
  containers:
    nvidia.com/gpu:
      limit: {presence: forbidden}
  overrides:
    - name: gpu-teams
      match:
        namespaceSelector:
          matchLabels: {gpu: allowed}
      containers:
        nvidia.com/gpu:
          limit: {presence: optional, max: 8}
        memory:
          limit: {default: 4Gi}
        ephemeral-storage:
          request: {default: 5Gi}
          limit: {default: 20Gi}
      pod:
        nvidia.com/gpu:
          limit: {max: 8}
