- id: plimsoll-check
  name: plimsoll check
  description: Check the resources in Kubernetes manifests against a policy.
  entry: plimsoll check
  language: python
  # A file of an overlay or a chart stands for the builds that it feeds.
  files: (\.(ya?ml|json)|(^|/)Kustomization|(^|/)templates/.*\.tpl)$
  # A Namespace or LimitRange in one file counts for the workloads in the others.
  require_serial: true
