# A comment that starts with "--" describes the value below it. `make generate` builds
# values.schema.json and the table in docs/values.md from this file.

# -- The `spec` of the resource policy. Empty means the `default` preset.
policy: {}
# -- A whole policy document, instead of `policy`. Pass it with
# `--set-file policyFile=policy.yaml`.
policyFile: ""
# -- Groups that may read the live policy, the baseline and the RuntimeClasses, as
# `plimsoll audit -n` and `plimsoll check --cluster` do. The policy and the baseline name
# other teams' namespaces. `system:authenticated` means everyone.
policyReaderGroups: []
# -- Namespaces that are never sent to Plimsoll, in addition to `kube-system` and Plimsoll's own.
excludeNamespaces: []
baseline:
  # -- Only warn in namespaces that exist when Plimsoll first starts, until you label each with
  # `plimsoll.dev/mode=enforce`. `false` enforces everywhere at once.
  enabled: true

webhook:
  # -- `Ignore` admits everything unchecked while no replica answers.
  failurePolicy: Fail
  # -- Admit the pods of Kubernetes' built-in controllers unpatched while no replica answers.
  # `false` refuses them, except a DaemonSet's, unless they already satisfy the policy.
  controllersFailOpen: true
  # -- How long the API server waits for a response.
  timeoutSeconds: 10

image:
  # -- The repository that you pushed the image to. There is no public image.
  repository: plimsoll
  # -- The image tag. Empty means the chart's `appVersion`.
  tag: ""
  # -- Pins the image to a digest, such as `sha256:...`.
  digest: ""
  # -- When the kubelet pulls the image.
  pullPolicy: IfNotPresent
  # -- Names of Secrets that hold registry credentials.
  pullSecrets: []

certificates:
  # -- The lifetime of the certificates that Plimsoll issues. Its CA lasts ten times as long. Each
  # is renewed after two thirds of its lifetime.
  lifetimeSeconds: 31536000
  # -- The name of your own Secret with `tls.crt`, `tls.key` and `ca.crt`. The certificate must be
  # valid for `plimsoll.NAMESPACE.svc`.
  existingSecret: ""
  certManager:
    # -- Have cert-manager issue the certificate.
    enabled: false
    # -- The issuer to use, which must set `ca.crt` in the Secret. Empty creates a self-signed
    # Issuer.
    issuerRef: {}

# -- How many replicas run, unless `autoscaling` is enabled.
replicas: 2
autoscaling:
  # -- Add a HorizontalPodAutoscaler.
  enabled: false
  # -- The minimum number of replicas.
  minReplicas: 2
  # -- The maximum number of replicas.
  maxReplicas: 6
  # -- The target CPU usage, as a percentage of the request.
  targetCPUUtilization: 300
disruptionBudget:
  # -- Add a PodDisruptionBudget, so that a drain evicts only one replica at a time.
  enabled: true
# -- The name of an existing PriorityClass. Empty creates one that ranks just below the system
# classes.
priorityClassName: ""
# -- Each replica's resources. There is no CPU limit, since throttling would delay the creation
# of every pod.
resources:
  requests: {cpu: 100m, memory: 512Mi, ephemeral-storage: 100Mi}
  limits: {memory: 512Mi, ephemeral-storage: 100Mi}

# -- Use the node's network, for clusters whose control plane cannot reach pod addresses. The
# kubelet uses port 10250 there, so change `ports.admission` too.
hostNetwork: false
ports:
  # -- The port for `/mutate` and `/validate`, over TLS.
  admission: 10250
  # -- The port for the dry run and the playground.
  dryRun: 8080
  # -- The port for health checks and metrics.
  ops: 9090
dryRun:
  service:
    # -- Expose the dry run, with no authentication, as the Service `plimsoll-dry-run`. Otherwise
    # only `kubectl port-forward` reaches it.
    enabled: false
networkPolicy:
  # -- Add a NetworkPolicy that allows incoming traffic only to the admission port, the metrics
  # port and, if its Service is enabled, the dry run.
  enabled: false
  # -- Peers that may reach the admission port. Empty means anyone.
  admissionFrom: []
  # -- Peers that may reach the metrics. Empty means anyone.
  metricsFrom: []
  # -- Peers that may reach the dry run's Service. Empty means anyone.
  dryRunFrom: []

audit:
  # -- Run the audit pod, which learns sizes, heals kills, and writes Events, PolicyReports and
  # metrics. Admission never depends on it.
  enabled: true
  # -- The wait between reports on the whole cluster. Kills are answered without waiting for one.
  intervalSeconds: 600
  # -- The wait between readings of use. It is longer where a reading takes over a fifth of this.
  sampleSeconds: 60
  # -- For how long a workload is watched before a new limit may rest on that. Three days. A
  # high-water mark must cover a third of it.
  learningPeriodSeconds: 259200
  # -- Resize or evict the pods that run with less than their learned size.
  heal: true
  # -- What the audit's page calls this cluster.
  clusterName: ""
  kubelets:
    # -- Read kubelets, for storage and high-water marks. Without them, the metrics API serves.
    enabled: true
    # -- Do not verify kubelets' certificates. kubeadm's and kind's are self-signed.
    insecureTLS: false
  # -- The audit pod's resources. This memory is enough for 150,000 pods.
  resources:
    requests: {cpu: 50m, memory: 512Mi, ephemeral-storage: 100Mi}
    limits: {memory: 512Mi, ephemeral-storage: 100Mi}
  prometheus:
    # -- A Prometheus to read peaks from. Empty means only the metrics API's current readings.
    url: ""
    # -- How far back to read.
    history: 14d
    # -- Labels that pick this cluster's series, such as `cluster: prod`.
    labels: {}
    # -- The name of your own Secret with credentials for Prometheus. It is mounted in the pod.
    existingSecret: ""
    # -- Which of the keys `token`, `headers` and `ca.crt` that Secret has.
    secretKeys: [token]

monitoring:
  serviceMonitor:
    # -- Add a ServiceMonitor for the Prometheus operator.
    enabled: false
  alerts:
    # -- Add a PrometheusRule with the alerts that the runbook describes.
    enabled: false
  dashboard:
    # -- Add a ConfigMap with a Grafana dashboard, labelled for Grafana's sidecar to load.
    enabled: false
  # -- Labels for the ServiceMonitor, PrometheusRule and dashboard. Empty means the `release` label that the cluster's Prometheus selects or, where Helm cannot look it up, as in Argo CD, `release: kube-prometheus-stack`.
  labels: {}

# -- Extra labels for the replicas and the audit pod.
podLabels: {}
# -- Extra annotations for the replicas and the audit pod.
podAnnotations: {}
# -- Every pod's security context. On OpenShift, set `runAsUser` and `runAsGroup` to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
# -- Labels of the nodes that Plimsoll's pods may run on.
nodeSelector:
  kubernetes.io/os: linux
# -- Every pod's tolerations.
tolerations: []
# -- The replicas' affinity. Empty prefers different zones.
affinity: {}
# -- The replicas' topology spread constraints. Empty prefers different nodes.
topologySpreadConstraints: []
# -- Extra flags for `plimsoll serve`.
extraArgs: []
