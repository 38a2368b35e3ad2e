"""What the policies make of one pod or template."""

from collections.abc import Sequence
from datetime import date

from msgspec import Struct
from msgspec.structs import replace

from webhook.capacity.footprint import Totals, reservation
from webhook.engine.cache import DecisionCache
from webhook.engine.context import Context
from webhook.engine.decision import Decision
from webhook.engine.findings import Change, Violation
from webhook.kube.namespace import MODE_LABEL, Namespace
from webhook.kube.pod import Pod
from webhook.kube.workloads import WorkloadKind
from webhook.policy.policy import Policy


class Verdict(Struct, frozen=True, eq=False, gc=False):
    """As much of a decision as is kept. Replicas share one."""

    allowed: bool
    enforced: bool
    """Whether every part of the pod is in the mode `enforce`."""
    violations: Sequence[Violation]
    changes: Sequence[Change]
    unenforced_changes: Sequence[Change]
    requests: Totals


class Verdicts(Struct, frozen=True, gc=False):
    now: Verdict
    """Under the policy that is audited."""
    was: Verdict | None
    """Under the live policy, if that is another."""
    blocks: bool
    """Whether it would be denied once its namespace is switched on."""


_CACHE = DecisionCache[Verdict]()


class Judge:
    """Judges in one namespace, as if the baseline did not spare it."""

    def __init__(
        self, namespace: Namespace, policy: Policy, live: Policy | None, today: date
    ) -> None:
        self.namespace = namespace
        self._policy = policy
        self._live = live
        self._today = today
        self._unspared = replace(namespace, baseline=False)
        # The label does more than end the baseline: it also tightens the modes warn and audit.
        labels = {**namespace.labels, MODE_LABEL: "enforce"}
        self._labelled = replace(self._unspared, labels=labels) if namespace.in_baseline else None

    def __call__(self, pod: Pod, kind: WorkloadKind) -> Verdicts:
        def under(policy: Policy, namespace: Namespace) -> Verdict:
            return _CACHE.get(pod, Context.of(pod, kind, policy, namespace, self._today), _kept)

        now = under(self._policy, self._unspared)
        switched_on = now
        if self._labelled and (not now.enforced or self._policy.reads_namespace_labels):
            switched_on = under(self._policy, self._labelled)
        was = under(self._live, self._unspared) if self._live else None
        return Verdicts(now, was, not switched_on.allowed)


def _kept(decision: Decision) -> Verdict:
    return Verdict(
        decision.allowed,
        all(policy.mode == "enforce" for policy in decision.context.policies),
        decision.violations or (),
        decision.changes or (),
        decision.unenforced_changes or (),
        reservation(decision.pod),
    )
