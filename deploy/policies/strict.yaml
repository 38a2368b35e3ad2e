# Every pod is Guaranteed, and its author says what it needs: nothing is filled in.
apiVersion: plimsoll.dev/v1alpha1
kind: ResourcePolicy
spec:
  extends: guaranteed
  patch: none
  qos: [Guaranteed]
  containers:
    cpu:
      limit: {max: 8}
    memory:
      limit: {max: 32Gi}
    ephemeral-storage:
      limit: {max: 20Gi}
  emptyDir:
    sizeLimit: {presence: required, max: 20Gi}
