apiVersion: plimsoll.dev/v1alpha1
kind: ResourcePolicy
metadata: {name: every-field}
spec:
  extends: default
  mode: enforce
  patch: defaults
  containers:
    cpu:
      request: {presence: required, default: 200m, min: 0, max: 8}
      limit: {presence: optional}
      maxRatio: 10
    memory:
      limit: {default: 256Mi, min: 8Mi, max: 16Gi}
      requestEqualsLimit: true
    nvidia.com/gpu:
      limit: {presence: forbidden}
  pod:
    memory: {request: {min: 8Mi}, limit: {max: 32Gi}, maxRatio: 2}
  qos: [Guaranteed, Burstable]
  emptyDir:
    sizeLimit: {presence: required, default: 1Gi, min: 1Mi, max: 20Gi}
  overrides:
    - name: mesh-proxy
      match: {containers: [istio-proxy], images: ["*/proxyv2:*"], roles: [app, sidecar]}
      containers: {memory: {requestEqualsLimit: false}}
    - match:
        namespaceSelector:
          matchExpressions: [{key: team, operator: In, values: [research]}]
      mode: warn
      patch: fix
      containers: {nvidia.com/gpu: null}
  exceptions:
    - name: billing
      match: {namespaces: [legacy-*], podSelector: {matchLabels: {app: billing}}}
      rules: [request-equals-limit]
      reason: JVM sizing under review
      expires: 2027-06-30
  workloads:
    - {group: argoproj.io, kind: Rollout, resource: rollouts, template: spec.template}
