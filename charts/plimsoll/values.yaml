# A comment that starts with "--" describes the value below it. `make generate` builds
# values.schema.json and the table in docs/values.md from this file.

# -- The `spec` of the resource policy. Empty means the `default` preset.
policy: {}
# -- A whole policy document in place of `policy`, as in `--set-file policyFile=policy.yaml`.
policyFile: ""
# -- Namespaces that are never sent to Plimsoll, besides `kube-system` and its own.
excludeNamespaces: []
baseline:
  # -- Only warn in the namespaces that exist at first start, until each is labelled
  # `plimsoll.dev/mode=enforce`. `false` enforces everywhere at once.
  enabled: true

webhook:
  # -- What happens in enforced namespaces while no replica answers: `Fail` refuses new pods,
  # `Ignore` admits them unchecked.
  failurePolicy: Fail
  # -- How long the API server waits for an answer.
  timeoutSeconds: 10

image:
  # -- Where you pushed the image. None is published.
  repository: plimsoll
  # -- Empty means the chart's `appVersion`.
  tag: ""
  # -- Pins the image, as in `sha256:...`.
  digest: ""
  # -- When the kubelet pulls the image.
  pullPolicy: IfNotPresent
  # -- Names of Secrets that hold registry credentials.
  pullSecrets: []

certificates:
  # -- How long a certificate that Plimsoll makes lasts. Its CA lasts ten times as long, and each
  # is renewed with a third of its life left.
  lifetimeSeconds: 31536000
  # -- Your own Secret with `tls.crt`, `tls.key` and `ca.crt`, for `plimsoll.NAMESPACE.svc`.
  existingSecret: ""
  certManager:
    # -- Have cert-manager issue the certificate.
    enabled: false
    # -- An issuer that fills in `ca.crt`. Empty makes a self-signed one.
    issuerRef: {}

# -- How many replicas run, unless `autoscaling` is enabled.
replicas: 2
autoscaling:
  # -- Add a HorizontalPodAutoscaler.
  enabled: false
  # -- The fewest replicas.
  minReplicas: 2
  # -- The most replicas.
  maxReplicas: 6
  # -- The CPU use to aim at, as a percentage of the request.
  targetCPUUtilization: 300
disruptionBudget:
  # -- Let a drain evict only one replica at a time.
  enabled: true
# -- A PriorityClass of yours. Empty makes one, just below the system's own.
priorityClassName: ""
# -- Each replica's resources. There is no CPU limit, since throttling would delay every pod.
resources:
  requests: {cpu: 100m, memory: 256Mi, ephemeral-storage: 100Mi}
  limits: {memory: 256Mi, ephemeral-storage: 100Mi}

# -- Run on the node's network, for a control plane that cannot reach pods. The kubelet has
# port 10250 there, so set `ports.admission` too.
hostNetwork: false
ports:
  # -- `/mutate` and `/validate`, over TLS.
  admission: 10250
  # -- The dry run and the playground.
  dryRun: 8080
  # -- Health, readiness and metrics.
  ops: 9090
dryRun:
  service:
    # -- Offer the dry run, with no authentication, as the Service `plimsoll-dry-run`. Otherwise
    # only `kubectl port-forward` reaches it.
    enabled: false
networkPolicy:
  # -- Add a NetworkPolicy that closes every other port to incoming traffic.
  enabled: false
  # -- Peers that may reach the admission port. Empty means anyone.
  admissionFrom: []
  # -- Peers that may reach the metrics. Empty means anyone.
  metricsFrom: []
  # -- Peers that may reach the dry run's Service. Empty means anyone.
  dryRunFrom: []

monitoring:
  serviceMonitor:
    # -- Add a ServiceMonitor for the Prometheus operator.
    enabled: false
  alerts:
    # -- Add a PrometheusRule with the alerts of the runbook.
    enabled: false
  # -- Labels by which your Prometheus selects those two.
  labels: {}

# -- Further labels for the replicas.
podLabels: {}
# -- Annotations for the replicas.
podAnnotations: {}
# -- The replicas' security context. On OpenShift, set `runAsUser` and `runAsGroup` to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
# -- Labels of the nodes that replicas may run on.
nodeSelector:
  kubernetes.io/os: linux
# -- Taints that replicas bear.
tolerations: []
# -- The replicas' affinity.
affinity: {}
# -- Empty spreads the replicas over nodes and zones where it can.
topologySpreadConstraints: []
# -- Further flags for `plimsoll serve`.
extraArgs: []
