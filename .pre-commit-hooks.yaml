- id: plimsoll-check
  name: plimsoll check
  description: Check the resources in Kubernetes manifests against a policy.
  # The whole repository, as in CI: a LimitRange or a Flux patch in one file counts for others.
  entry: plimsoll check .
  pass_filenames: false
  language: python
  files: (\.(ya?ml|json|tpl)|(^|/)Kustomization)$
