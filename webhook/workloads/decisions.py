"""What an audit keeps of the decisions on one pod or template."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from webhook.capacity.pod_allocation import Totals, scheduled_requests
from webhook.engine.decision import Decision
from webhook.engine.findings import Change, Violation
from webhook.engine.outage import NamespaceOutage, Outage
from webhook.kube.quota import ResourceQuota
from webhook.workloads.sizes import Sizes, added_limits, sizes_of


class DecisionSummary(Struct, frozen=True, gc=False):
    """The parts of a decision that an audit keeps. Whole ones would take too much memory."""

    allowed: bool
    enforced: bool
    """Whether every part of the pod is in the mode `enforce`."""
    violations: tuple[Violation, ...]
    changes: tuple[Change, ...]
    unenforced_changes: Sequence[Change]
    requests: Totals
    sizes: Sizes
    outage: Outage


QuotaKey = tuple[ResourceQuota, str]
"""A quota and one of its keys, such as `requests.memory`."""


class QuotaUse(Struct, frozen=True, gc=False):
    """What one pod takes of its namespace's quotas."""

    amounts: Counter[QuotaKey]
    refusals: list[Violation]
    """Why a quota would refuse it even if it were the only pod."""


class Forecast(Struct, frozen=True, gc=False):
    """What a pod gets when it is next created, once its namespace has left the baseline."""

    allowed: bool
    sizes: Sizes
    quota: QuotaUse | None
    """None if the namespace has no quotas."""


class PodDecisions(Struct, gc=False):
    """The decisions on one pod or template."""

    audited: DecisionSummary
    forecast: Forecast
    live: DecisionSummary | None = None
    live_forecast: Forecast | None = None
    """These two are under the live policy, if a candidate is audited."""
    unpatched_quota: QuotaUse | None = None
    current: Sizes = ()
    """What a running pod has now."""

    def forecast_for(self, *, live: bool) -> Forecast:
        return self.live_forecast if live and self.live_forecast else self.forecast


def quota_use(decision: Decision) -> QuotaUse:
    quotas = (each for each in decision.context.quotas if each.covers_qos(decision.pod))
    amounts = {(q, key): int(n) for q in quotas for key, n in q.usage(decision.pod).items()}
    return QuotaUse(Counter(amounts), [v for v in decision.violations if v.rule == "quota"])


def summarize(decision: Decision, outage: NamespaceOutage) -> DecisionSummary:
    return DecisionSummary(
        decision.allowed,
        all(policy.mode == "enforce" for policy in decision.context.policies),
        tuple(decision.violations),
        tuple(decision.changes),
        decision.unenforced_changes or (),
        scheduled_requests(decision.pod),
        sizes_of(decision.pod, added_limits(decision.changes)),
        outage.of(decision),
    )
