# Generated from charts/plimsoll by `make generate`.
apiVersion: v1
kind: Namespace
metadata:
  name: plimsoll
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Source: plimsoll/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: plimsoll
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.3.0"
  annotations:
    plimsoll.dev/revision: "b2a4151c49f3"
    plimsoll.dev/baseline: enabled
    plimsoll.dev/fail-open: controllers
    # Otherwise AKS edits each namespaceSelector, and the next `helm upgrade` conflicts with it.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: resources.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service:
        name: plimsoll
        namespace: "plimsoll"
        path: /validate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","plimsoll"]
  - name: resources-fail-open.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service:
        name: plimsoll
        namespace: "plimsoll"
        path: /validate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","plimsoll"]
  # Validates the policy. It fails open, so that an upgrade or rollback works during an outage.
  - name: policy.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service:
        name: plimsoll
        namespace: "plimsoll"
        path: /validate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: ["plimsoll"]
    matchConditions:
      - name: only
        expression: "object.metadata.?name.orValue('') == 'plimsoll-policy'"
  # Matches only the dry-run request with which replicas test that the API server can reach them.
  # It fails closed, so that the API server tells them why a call failed.
  - name: canary.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service:
        name: plimsoll
        namespace: "plimsoll"
        path: /validate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: ["plimsoll"]
    matchConditions:
      - name: only
        expression: "object.metadata.?name.orValue('') == 'plimsoll-last-good-policy' && request.dryRun"
---
# Source: plimsoll/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: zzzz-plimsoll
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.3.0"
  annotations:
    plimsoll.dev/revision: "b2a4151c49f3"
    plimsoll.dev/baseline: enabled
    plimsoll.dev/fail-open: controllers
    # Otherwise AKS edits each namespaceSelector, and the next `helm upgrade` conflicts with it.
    admissions.enforcer/disabled: "true"
webhooks:
  # Patches pods. The name above puts it after other webhooks, so that it sees the containers that
  # they add. It fails open, since the validating webhook refuses a pod that it missed.
  - name: defaults.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 10
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: plimsoll
        namespace: "plimsoll"
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","plimsoll"]
---
# Source: plimsoll/templates/audit-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.3.0
  name: plimsoll-audit
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [namespaces, nodes], verbs: [get, list]}
  - apiGroups: [""]
    resources: [limitranges, resourcequotas, podtemplates, replicationcontrollers]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list]
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list]}
  # Each team's copy of its own sizes. It is written by server-side apply, so the name binds.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [plimsoll-sizes]
    verbs: [create, patch]
  - {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  # The custom kinds that every policy covers, and those that yours adds.
  - {apiGroups: [apps.kruise.io], resources: [clonesets], verbs: [list]}
  - {apiGroups: [apps.openshift.io], resources: [deploymentconfigs], verbs: [list]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [list]}
  - {apiGroups: [keda.sh], resources: [scaledjobs], verbs: [list]}
  - {apiGroups: [serving.knative.dev], resources: [services], verbs: [list]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list]}
  - {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}
  # A changed request moves an autoscaler's target.
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list]}
  - {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [list]}
  # These two lead to the live policy.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [plimsoll]
    verbs: [get]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: [plimsoll]
    verbs: [get]
  # This ClusterRole owns the reports, so uninstalling deletes them too.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [plimsoll-audit]
    verbs: [get]
  # After a restart, its own Events say which kills have been counted. Kubelets' show evictions.
  - {apiGroups: [""], resources: [events], verbs: [list, watch, create, patch]}
  - {apiGroups: [openreports.io], resources: [reports], verbs: [list]}
  - apiGroups: [openreports.io]
    resources: [reports]
    resourceNames: [plimsoll, plimsoll-2, plimsoll-3, plimsoll-4, plimsoll-5, plimsoll-6, plimsoll-7, plimsoll-8, plimsoll-9, plimsoll-10, plimsoll-11, plimsoll-12, plimsoll-13, plimsoll-14, plimsoll-15, plimsoll-16, plimsoll-17, plimsoll-18, plimsoll-19, plimsoll-20]
    verbs: [create, patch, delete]
  - {apiGroups: [wgpolicyk8s.io], resources: [policyreports], verbs: [list]}
  - apiGroups: [wgpolicyk8s.io]
    resources: [policyreports]
    resourceNames: [plimsoll, plimsoll-2, plimsoll-3, plimsoll-4, plimsoll-5, plimsoll-6, plimsoll-7, plimsoll-8, plimsoll-9, plimsoll-10, plimsoll-11, plimsoll-12, plimsoll-13, plimsoll-14, plimsoll-15, plimsoll-16, plimsoll-17, plimsoll-18, plimsoll-19, plimsoll-20]
    verbs: [create, patch, delete]
---
# Source: plimsoll/templates/audit-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll-kubelets
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.3.0"
rules:
  - {apiGroups: [""], resources: [nodes/metrics, nodes/stats], verbs: [get]}
---
# Source: plimsoll/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [""]
    resources: [namespaces, limitranges]
    verbs: [get, list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  # Not `update`: with it, replicas of 0.2.0 would stop all patching during an upgrade, when they
  # saw their other mutating configuration deleted.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [plimsoll, zzzz-plimsoll]
    verbs: [get, list, watch, patch]
---
# Source: plimsoll/templates/audit-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.3.0
  name: plimsoll-audit
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plimsoll-audit}
subjects:
  - {kind: ServiceAccount, name: plimsoll-audit, namespace: "plimsoll"}
---
# Source: plimsoll/templates/audit-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll-kubelets
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plimsoll-kubelets}
subjects:
  - {kind: ServiceAccount, name: plimsoll-kubelets, namespace: "plimsoll"}
---
# Source: plimsoll/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plimsoll}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: "plimsoll"}
---
# Source: plimsoll/templates/policy.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: plimsoll-policy
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.3.0"
data:
  policy.yaml: |
    apiVersion: plimsoll.dev/v1alpha1
    kind: ResourcePolicy
    spec: {}
---
# Source: plimsoll/templates/availability.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: plimsoll
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.3.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: plimsoll
      app.kubernetes.io/component: webhook
---
# Source: plimsoll/templates/availability.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: plimsoll
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.3.0"
value: 1000000000
description: Schedules Plimsoll first, because enforced namespaces refuse new pods while it is down.
---
# Source: plimsoll/templates/audit-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.3.0
  name: plimsoll-audit
  namespace: plimsoll
rules:
  - apiGroups: [""]
    resources: [configmaps]
    # RBAC cannot match a prefix, so the admission policy below confines the writes to the store.
    verbs: [get, list, create, update, delete]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [plimsoll-kubelets]
    verbs: [create]
  # Its arguments stand in for the webhook configuration while the emergency switch is on.
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [plimsoll]
    verbs: [get]
---
# Source: plimsoll/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.3.0
  name: plimsoll
  namespace: plimsoll
rules:
  # Replicas create objects by server-side apply, so resourceNames can restrict `create` too.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [plimsoll-baseline, plimsoll-last-good-policy]
    verbs: [create, patch]
  # The policy, and the learned sizes, of which there is a ConfigMap for each namespace.
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: ["plimsoll-tls"]
    verbs: [list, watch, create, patch]
  # The service account owns the objects that replicas create, so uninstalling deletes them too.
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [plimsoll]
    verbs: [get]
---
# Source: plimsoll/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.3.0
  name: plimsoll-baseline
  namespace: default
# At first start, replicas list the workloads in `default` to decide whether it joins the baseline.
rules:
  - apiGroups: [""]
    resources: [pods, replicationcontrollers, podtemplates]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list]
---
# Source: plimsoll/templates/audit-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.3.0
  name: plimsoll-audit
  namespace: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: plimsoll-audit}
subjects:
  - {kind: ServiceAccount, name: plimsoll-audit, namespace: "plimsoll"}
---
# Source: plimsoll/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.3.0
  name: plimsoll
  namespace: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: plimsoll}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: "plimsoll"}
---
# Source: plimsoll/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: 0.3.0
  name: plimsoll-baseline
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: plimsoll-baseline}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: "plimsoll"}
---
# Source: plimsoll/templates/audit.yaml
apiVersion: v1
kind: Service
metadata:
  name: plimsoll-audit
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.3.0"
spec:
  selector:
    app.kubernetes.io/component: audit
    app.kubernetes.io/name: plimsoll
  ports:
    - {name: http-audit, port: 9090, targetPort: ops}
---
# Source: plimsoll/templates/services.yaml
apiVersion: v1
kind: Service
metadata:
  name: plimsoll
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.3.0"
spec:
  selector:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/component: webhook
  ports:
    - {name: https, port: 443, targetPort: admission}
    - {name: http-metrics, port: 9090, targetPort: ops}
---
# Source: plimsoll/templates/audit-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plimsoll-audit
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.3.0"
---
# Source: plimsoll/templates/audit-rbac.yaml
# Every kubelet sees this account's token, so it has no other right.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plimsoll-kubelets
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.3.0"
automountServiceAccountToken: false
---
# Source: plimsoll/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plimsoll
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.3.0"
---
# Source: plimsoll/templates/audit-rbac.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: plimsoll-audit
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.3.0"
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: "plimsoll"}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: audit-pod
      expression: request.userInfo.username == "system:serviceaccount:plimsoll:plimsoll-audit"
  validations:
    - expression: request.name.startsWith("plimsoll-sizes-")
      message: the audit pod writes only the store of learned sizes
---
# Source: plimsoll/templates/audit-rbac.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: plimsoll-audit
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.3.0"
spec: {policyName: plimsoll-audit, validationActions: [Deny]}
---
# Source: plimsoll/templates/audit.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: plimsoll-audit
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.3.0"
spec:
  replicas: 1
  # The old pod goes first, so that an upgrade needs no room for two.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      app.kubernetes.io/component: audit
      app.kubernetes.io/name: plimsoll
  template:
    metadata:
      labels:
        app.kubernetes.io/component: audit
        app.kubernetes.io/instance: plimsoll
        app.kubernetes.io/name: plimsoll
        app.kubernetes.io/version: 0.3.0
        istio.io/dataplane-mode: none
        sidecar.istio.io/inject: "false"
      annotations:
        linkerd.io/inject: disabled
    # It has no priority class: nothing depends on it, so it must not displace a workload.
    spec:
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      serviceAccountName: plimsoll-audit
      terminationGracePeriodSeconds: 10
      containers:
        - name: audit
          image: "plimsoll:0.3.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            limits:
              ephemeral-storage: 100Mi
              memory: 512Mi
            requests:
              cpu: 50m
              ephemeral-storage: 100Mi
              memory: 512Mi
          args:
            - audit
            - --continuous
            - --interval=600
            - --sample-interval=60
            - --learning-period=259200
            - --kubelet-account=plimsoll-kubelets
            - --host=
            - --ops-port=9090
            - --page-port=8080
          ports:
            - {name: ops, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: ops}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 6
---
# Source: plimsoll/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: plimsoll
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/version: "0.3.0"
spec:
  replicas: 2
  # Gives every node time to route to a new replica before an old one stops. On install, it gives
  # the first replica time to register the webhooks before `helm --wait` returns.
  minReadySeconds: 5
  strategy:
    rollingUpdate:
      maxSurge: 100%
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: plimsoll
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/component: webhook
        app.kubernetes.io/instance: plimsoll
        app.kubernetes.io/name: plimsoll
        app.kubernetes.io/version: 0.3.0
        istio.io/dataplane-mode: none
        sidecar.istio.io/inject: "false"
      annotations:
        linkerd.io/inject: disabled
    spec:
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      serviceAccountName: plimsoll
      priorityClassName: "plimsoll"
      terminationGracePeriodSeconds: 30
      affinity:
        # Not a second spread constraint: the scheduler would ignore both on nodes with no zone.
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: plimsoll
                    app.kubernetes.io/component: webhook
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: plimsoll
              app.kubernetes.io/component: webhook
      containers:
        - name: plimsoll
          image: "plimsoll:0.3.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            limits:
              ephemeral-storage: 100Mi
              memory: 512Mi
            requests:
              cpu: 100m
              ephemeral-storage: 100Mi
              memory: 512Mi
          args:
            - serve
            - --cluster-namespace=plimsoll
            - --revision=b2a4151c49f3
            - --exclude-namespace=kube-system
            - --exclude-namespace=plimsoll
            - --fail-open=controllers
            - --certificate-lifetime=31536000
            - --lame-duck=10
            - --host=
            - --port=10250
            - --ops-port=9090
            - --dry-run-port=8080
          ports:
            - {name: admission, containerPort: 10250}
            - {name: ops, containerPort: 9090}
            - {name: dry-run, containerPort: 8080}
          # Probe often, so that a new replica gets traffic at once. Tolerate several failures,
          # because a slow replica is better than none.
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        # Python's ssl module loads keys only from files. A memory volume keeps them off the disk.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 8Mi}
