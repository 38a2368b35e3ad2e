"""What the API server admits while every replica is down: its rule, and the same as a forecast."""

import json
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from webhook.engine.decision import Decision
from webhook.engine.evaluate import invalid_as_it_is
from webhook.engine.simulated_pod import SimulatedPod
from webhook.kube.namespace import FailOpen, Namespace
from webhook.kube.pod import Pod
from webhook.kube.quota import ResourceQuota, counted_resource
from webhook.kube.resources import COMPUTE, Side
from webhook.kube.workloads import POD, WorkloadKind, group_of
from webhook.policy.policy import Policy
from webhook.policy.skip.condition import Scope, SkipCondition

Outage = Literal["starts", "denied", "needs-patch", "needs-exception", "not-skipped", "needs-job"]

REMEDIES: dict[Outage, str] = {
    "denied": "fix what is denied",
    "needs-patch": "write the values that Plimsoll would add; `plimsoll recommend` measures them",
    "needs-exception": "fix the violations that now only warn",
    "not-skipped": "keep to everyday amounts, within the policy and every override that might "
    "match, and set no pod-level resources",
    "needs-job": "set `webhook.failurePolicy: Ignore`, since KEDA's new Jobs wait for a replica",
}

_POD_CREATORS = {
    ("apps", "DaemonSet"): "daemon-set",
    ("apps", "Deployment"): "replicaset",
    ("apps", "ReplicaSet"): "replicaset",
    ("apps", "StatefulSet"): "statefulset",
    ("batch", "CronJob"): "job",
    ("batch", "Job"): "job",
    ("", "ReplicationController"): "replication",
    ("apps.openshift.io", "DeploymentConfig"): "replication",
    ("argoproj.io", "Rollout"): "replicaset",
    ("serving.knative.dev", "Service"): "replicaset",
}
"""The built-in controller that creates each kind's pods."""


def _controllers_that_fail_open(setting: FailOpen) -> list[str]:
    """A node may need a DaemonSet's pod before it can run Plimsoll."""
    return ["daemon-set"] if setting == "daemon-sets" else sorted(set(_POD_CREATORS.values()))


def fail_open_expression(setting: FailOpen) -> str:
    """CEL that is true of the requests that an enforced namespace admits unchecked."""
    # These two write only ReplicaSets and Jobs, which we always admit from them.
    names = ["deployment", "cronjob", *_controllers_that_fail_open(setting)]
    accounts = [f"system:serviceaccount:kube-system:{name}-controller" for name in names]
    is_pod = "request.kind.group == '' && request.kind.kind == 'Pod'"
    # Without --use-service-account-credentials, all of the controllers are this one user.
    manager = "request.userInfo.username == 'system:kube-controller-manager'"
    if setting == "daemon-sets":
        owners = "object.metadata.?ownerReferences.orValue([])"
        manager += f" && (!({is_pod}) || {owners}.exists(owner, owner.kind == 'DaemonSet'))"
    return (
        f"request.userInfo.username in {json.dumps(accounts)} || {manager}"
        " || request.userInfo.username.startsWith('system:node:')"
        f" || {is_pod} && object.?spec.?hostNetwork.orValue(false)"
        # Only for controllers and administrators, who can bypass the policy anyway.
        " && authorizer.group('').resource('pods').namespace('kube-system')"
        ".check('create').allowed()"
    )


def _fails_open(pod: Pod, kind: WorkloadKind, setting: FailOpen) -> bool:
    """What `fail_open_expression` gives. Another controller's rights are not known."""
    key = kind.group, kind.kind
    if kind == POD and (owner := pod.controller):
        key = group_of(owner.api_version), owner.kind
    if (creator := _POD_CREATORS.get(key)) is None:
        return False
    uses_host_network = bool(pod.spec and pod.spec.host_network)
    return uses_host_network or creator in _controllers_that_fail_open(setting)


class OutageCase(Struct, frozen=True):
    """All but the decision that a forecast depends on, so that it can be part of a cache key."""

    condition: SkipCondition
    scopes: tuple[Scope, ...]
    demanded: frozenset[tuple[str, Side]]
    """The values without which a quota refuses a pod."""
    fails_open: bool

    def of(self, decision: Decision) -> Outage:
        if not decision.allowed:
            return "denied"
        if self.fails_open:
            added = {(each.resource, each.side) for each in decision.changes if each.was is None}
            is_refused = added & self.demanded or _is_invalid_unpatched(decision)
            return "needs-patch" if is_refused else "starts"
        if (decision.context.kind.group, decision.context.kind.kind) == ("keda.sh", "ScaledJob"):
            return "needs-job"
        if decision.violations:
            return "needs-exception"
        if decision.changes or decision.unenforced_changes:
            return "needs-patch"
        return "starts" if self.condition.holds(decision.pod, self.scopes) else "not-skipped"


class Outages:
    """Under one policy."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._condition = SkipCondition(policy)
        self._known: dict[Namespace, OutageCase] = {}

    def case(
        self, pod: Pod, kind: WorkloadKind, namespace: Namespace, quotas: Sequence[ResourceQuota]
    ) -> OutageCase:
        if namespace not in self._known:
            self._known[namespace] = OutageCase(
                self._condition,
                self._condition.scopes_in(namespace.name),
                frozenset(_demanded(quotas)),
                namespace.fail_open == "everything" or not self._policy.enforces(namespace),
            )
        if _fails_open(pod, kind, namespace.fail_open):
            return replace(self._known[namespace], fails_open=True)
        return self._known[namespace]


def _demanded(quotas: Sequence[ResourceQuota]) -> Iterator[tuple[str, Side]]:
    counted = (counted_resource(key) for quota in quotas for key in quota.hard)
    return (each for each in counted if each and each[0] in COMPUTE)


def _is_invalid_unpatched(decision: Decision) -> bool:
    """Whether it takes our patch to satisfy a LimitRange, or to get along with its defaults."""
    context = decision.context
    if not (decision.changes and context.limit_ranges):
        return False
    unpatched = SimulatedPod(deepcopy(decision.pod), context, ())
    for each in decision.changes:
        if each.resource and each.side and each.value != each.was:
            unpatched.write(each.index, each.resource, each.side, each.was, each.rule)
    return bool(invalid_as_it_is(unpatched.pod, context, context.limit_ranges))
