"""What the webhook configurations should say, given the policy and the namespaces of the moment."""

from typing import NamedTuple

from webhook.cluster.objects import Json
from webhook.cluster.replica import routing
from webhook.cluster.replica.faults import Fault, Part
from webhook.cluster.replica.live_policy import LivePolicy
from webhook.cluster.replica.namespaces import Namespaces
from webhook.cluster.replica.watch import gently
from webhook.kube.namespace import Namespace
from webhook.policy.policy import Policy


class Plan(NamedTuple):
    entries: dict[str, dict[str, Json]]
    """By the kind of configuration, then by the entry's name."""
    stamp: str | None


class Planner:
    def __init__(self, live: LivePolicy, namespaces: Namespaces) -> None:
        self._part = Part("routing")
        self._live = live
        self._namespaces = namespaces
        self._inputs: object = None
        self._plan: Plan | None = None
        self._policy: Policy | None = None
        self._enforced: dict[Namespace, bool] = {}

    def plan(self) -> Plan | None:
        """None until all that it depends on is known."""
        policy, baseline = self._live.policy, self._namespaces.baseline
        if policy is None or baseline is None or not self._namespaces.synced:
            return None
        held = self._namespaces.held.copy()
        if (policy, baseline, held) != self._inputs:
            enforced = self._expression(policy, list(held.values()))
            entries = {
                "mutating": routing.mutating(enforced),
                "validating": routing.validating(enforced, policy.workloads.values()),
            }
            self._plan = Plan(entries, baseline.stamp if baseline.names else None)
            self._inputs = policy, baseline, held
        return self._plan

    def _expression(self, policy: Policy, namespaces: list[Namespace]) -> str:
        known = self._enforced if policy is self._policy else {}
        fresh = gently(each for each in namespaces if each not in known)
        known = known | {each: policy.enforces(each) for each in fresh}
        self._policy, self._enforced = policy, {each: known[each] for each in namespaces}
        expression, complete = routing.enforced_expression(
            {each.name: known[each] for each in namespaces if not each.excluded},
            others=policy.enforces(Namespace.named("")),
        )
        with self._part.attempt():
            if not complete:
                raise Fault("too-many", "too many namespaces to list: some would fail open")
        return expression
