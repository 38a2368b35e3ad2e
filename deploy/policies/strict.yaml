# Every pod must be in the Guaranteed QoS class. No defaults are added, so authors set every value.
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
