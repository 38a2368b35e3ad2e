- id: plimsoll-check
  name: plimsoll check
  description: Check the resources in Kubernetes manifests against a policy.
  entry: plimsoll check
  language: python
  files: \.(ya?ml|json)$
  # A Namespace or LimitRange in one file counts for the workloads in the others.
  require_serial: true
