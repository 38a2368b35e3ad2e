"""Whether a workload's pods could start while every replica is down, and if not, what it needs."""

from typing import Literal

from msgspec import Struct

from webhook.engine.decision import Decision
from webhook.kube.namespace import Namespace
from webhook.kube.pod import Pod
from webhook.policy.policy import Policy
from webhook.policy.skip.condition import Scope, SkipCondition

Outage = Literal["starts", "denied", "needs-patch", "needs-exception", "not-skipped"]

REMEDIES: dict[Outage, str] = {
    "denied": "fix what is denied",
    "needs-patch": "write the values that Plimsoll would add, with `plimsoll recommend --fix` "
    "and `plimsoll check --fix --strict`",
    "needs-exception": "fix the violations that now only warn",
    "not-skipped": "keep to everyday amounts, within the policy and every override that might "
    "match, and set no pod-level resources",
}


class NamespaceOutage(Struct, frozen=True):
    """Equal for namespaces that fare alike, so that it can be part of a cache key."""

    condition: SkipCondition
    scopes: tuple[Scope, ...]
    fails_open: bool

    def of(self, decision: Decision) -> Outage:
        if self.fails_open:
            return "starts"
        if not decision.allowed:
            return "denied"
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
        self._known: dict[Namespace, NamespaceOutage] = {}

    def in_namespace(self, namespace: Namespace) -> NamespaceOutage:
        if namespace not in self._known:
            scopes = self._condition.scopes_in(namespace.name)
            fails_open = not self._policy.enforces(namespace)
            self._known[namespace] = NamespaceOutage(self._condition, scopes, fails_open)
        return self._known[namespace]


def always_fails_open(workload_kind: str, pod: Pod) -> bool:
    """A node may need these pods before it can run Plimsoll."""
    uses_host_network = bool(pod.spec and pod.spec.host_network)
    return workload_kind == "DaemonSet" or (uses_host_network and workload_kind != "Pod")
