const deployment = (containers) => `apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - name: app
          image: registry.example/api:1
${containers}`;

const policy = (spec) => `apiVersion: plimsoll.dev/v1alpha1
kind: ResourcePolicy
spec:
${spec}`;

const unequal = deployment(`          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
        - name: metrics
          image: registry.example/exporter:1
`);

const examples = {
  "Memory request below its limit": { manifest: unequal },
  "No resources at all": { manifest: deployment("") },
  "A typo in the unit": {
    manifest: deployment(`          resources:
            limits:
              memory: 512m
`),
  },
  "CPU of 0, to use what is idle": {
    manifest: deployment(`          resources:
            requests: {cpu: 0, memory: 512M}
            limits: {cpu: 0, memory: 512M}
`),
  },
  "A LimitRange that is repaired": {
    manifest: `${deployment("")}---
apiVersion: v1
kind: LimitRange
metadata:
  name: team-defaults
spec:
  limits:
    - type: Container
      defaultRequest: {memory: 128Mi}
      default: {memory: 512Mi}
`,
  },
  "A controller's pod, repaired": {
    manifest: `apiVersion: v1
kind: Pod
metadata:
  name: db-0
  ownerReferences:
    - {apiVersion: apps/v1, kind: StatefulSet, name: db, uid: a1, controller: true}
spec:
  containers:
    - name: db
      image: registry.example/db:1
      resources:
        requests: {cpu: 250m, memory: 256Mi}
        limits: {memory: 1Gi}
`,
  },
  "A workload that asks for repairs": {
    manifest: unequal.replace("api\n", 'api\n  annotations: {plimsoll.dev/repair: "true"}\n'),
  },
  "A policy that fixes": { manifest: unequal, policy: policy("  patch: fix\n") },
  "An exception": {
    manifest: unequal,
    policy: policy(`  exceptions:
    - match: {containers: [app]}
      rules: [request-equals-limit]
      reason: Its memory use is still being measured
`),
  },
  "A stricter policy": {
    manifest: unequal,
    policy: policy(`  extends: guaranteed
  containers:
    memory: {limit: {max: 768Mi}}
`),
  },
};

export const EXAMPLES = Object.fromEntries(
  Object.entries(examples).map(([name, example]) => [name, { policy: "", ...example }]),
);
