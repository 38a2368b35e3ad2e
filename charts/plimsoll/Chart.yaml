apiVersion: v2
name: plimsoll
description: An admission webhook that enforces resource policy
type: application
version: 0.3.0
appVersion: "0.3.0"
# The webhooks use matchConditions, which are stable from Kubernetes 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [admission, policy, resources]
