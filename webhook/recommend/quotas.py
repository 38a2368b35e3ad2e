"""Whether a namespace's ResourceQuotas have room for the recommended sizes."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from webhook.recommend.recommendation import Recommendation
from webhook.workloads.decider import AuditedNamespace, Decider
from webhook.workloads.decisions import PodDecisions
from webhook.workloads.quota_risks import quota_risks
from webhook.workloads.results import WorkloadResult
from webhook.workloads.risk import Risk


def quota_risks_after(
    sized: Sequence[tuple[WorkloadResult, Recommendation]],
    namespace: AuditedNamespace,
    decider: Decider,
) -> Iterator[tuple[Recommendation, Risk]]:
    """The audit's quota risks, as they would be with these sizes."""
    resized = [_resized(*each, namespace, decider) for each in sized]
    for (_, recommendation), risks in zip(sized, quota_risks(resized, live=False), strict=True):
        yield from ((recommendation, risk) for risk in risks)


def _resized(
    result: WorkloadResult,
    recommendation: Recommendation,
    namespace: AuditedNamespace,
    decider: Decider,
) -> WorkloadResult:
    if not (recommendation.changes and result.decisions):
        return result
    old = result.decisions[0]
    new = decider.decide(recommendation.pod, recommendation.workload.pod_kind, namespace)
    if not (new.forecast.quota and old.forecast.quota):
        return result
    # Each pod grows as its template does, and keeps what its injected containers take.
    growth = Counter(new.forecast.quota.amounts)
    growth.subtract(old.forecast.quota.amounts)

    def grown(decisions: PodDecisions) -> PodDecisions:
        if (use := decisions.forecast.quota) is None:
            return decisions
        quota = replace(use, amounts=use.amounts + growth)
        return replace(decisions, forecast=replace(decisions.forecast, quota=quota))

    template = replace(new, unpatched_quota=old.unpatched_quota)
    running = [(grown(decisions), pods) for decisions, pods in result.running]
    return replace(result, template=template, running=running)
