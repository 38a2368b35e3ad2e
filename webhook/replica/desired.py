"""What the webhook configurations should contain, given the current policy and namespaces."""

from webhook.cluster.health import ComponentHealth, Fault
from webhook.cluster.objects import Json
from webhook.cluster.watch import yield_gil
from webhook.kube.namespace import Namespace
from webhook.policy.policy import Policy
from webhook.policy.skip.condition import SkipCondition
from webhook.replica import routing
from webhook.replica.live_policy import PolicyReconciler
from webhook.replica.namespaces import NamespaceCache


class DesiredRouting:
    def __init__(self, live: PolicyReconciler, namespaces: NamespaceCache) -> None:
        self.webhooks: dict[str, dict[str, Json]] = {}
        """By the kind of configuration, then by the webhook's name. Empty until it is known."""
        self.policy_digest = ""
        self.baseline_stamp: str | None = None
        self._skip: str | None = None
        self._health = ComponentHealth("routing")
        self._live = live
        self._namespaces = namespaces
        self._policy: Policy | None = None
        self._enforced: dict[Namespace, bool] = {}

    @property
    def is_current(self) -> bool:
        """False while we keep an earlier policy, because we cannot read the ConfigMap's."""
        return self._live.fault is None and self._policy is self._live.policy

    def refresh(self) -> None:
        policy, baseline = self._live.policy, self._namespaces.baseline
        if policy is None or baseline is None or not self._namespaces.synced:
            return
        self.baseline_stamp = baseline.stamp if baseline.names else None
        namespaces = set(self._namespaces.by_name.copy().values())
        if policy is self._policy and namespaces == self._enforced.keys():
            return
        if policy is not self._policy:
            self._skip = SkipCondition(policy).cel
        known = self._enforced if policy is self._policy else {}
        enforced = known | {ns: policy.enforces(ns) for ns in yield_gil(namespaces - known.keys())}
        expression, complete = routing.enforced_expression(
            {ns.name: enforced[ns] for ns in namespaces if not ns.excluded},
            others=policy.enforces(Namespace.named("")),
        )
        self.webhooks = {
            "mutating": routing.mutating(expression),
            "last-mutating": routing.last_mutating(self._skip),
            "validating": routing.validating(expression, policy.workloads.values(), self._skip),
        }
        self.policy_digest = policy.digest
        self._policy, self._enforced = policy, {ns: enforced[ns] for ns in namespaces}
        with self._health.report_errors():
            if not complete:
                raise Fault("too-many", "too many namespaces to list: some would fail open")
