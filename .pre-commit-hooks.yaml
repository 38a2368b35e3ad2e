- id: plimsoll-check
  name: plimsoll check
  description: Check the resources in Kubernetes manifests against a policy.
  # The whole repository, as in CI: a LimitRange or a Flux patch in one file counts for others.
  entry: plimsoll check .
  pass_filenames: false
  # A build may read any kind of file, and pre-commit's filters never match a deleted one.
  always_run: true
  language: python
