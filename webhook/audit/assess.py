"""Gives each workload its risks, once all its pods and their use are known."""

from collections.abc import Sequence

from webhook.audit.limit_risks import limit_risks
from webhook.audit.quota_risks import quota_risks
from webhook.audit.results import WorkloadResult
from webhook.audit.risk import Risk


def assess(results: Sequence[WorkloadResult], *, is_enforced: bool, compares: bool) -> None:
    """Of one namespace. `compares` says that a candidate is audited beside the live policy."""
    for result, risks in zip(results, _risks(results, is_enforced, live=False), strict=True):
        result.risks = sorted(risks, key=lambda each: each.order)
    if not compares:
        return
    for result, live in zip(results, _risks(results, is_enforced, live=True), strict=True):
        known = {(each.type, each.container, each.resource) for each in live}
        for risk in result.risks:
            risk.is_new = (risk.type, risk.container, risk.resource) not in known


def _risks(results: Sequence[WorkloadResult], is_enforced: bool, *, live: bool) -> list[list[Risk]]:
    of_quotas = quota_risks(results, live=live)
    return [
        limit_risks(result, live=live, is_enforced=is_enforced) + quota
        for result, quota in zip(results, of_quotas, strict=True)
    ]
