"""Gives each workload its risks, once all its pods and their use are known."""

from collections.abc import Iterator, Sequence

from webhook.text import counted, printable
from webhook.workloads.limit_risks import is_killed_at_own_limit, limit_risks
from webhook.workloads.quota_risks import quota_risks
from webhook.workloads.results import WorkloadResult
from webhook.workloads.risk import Risk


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


def kill_notes(results: Sequence[WorkloadResult]) -> Iterator[str]:
    """A size from `recommend` may still be too low, and the audit must not stay silent then."""
    if killed := [each for each in results if is_killed_at_own_limit(each)]:
        first = min(f"{each.namespace}/{each.workload.name}" for each in killed)
        which = printable(first) + (" and others" if len(killed) > 1 else "")
        yield (
            f"OOMKilled or evicted at a limit that Plimsoll did not set: "
            f"{counted(len(killed), 'workload')} ({which}); see `plimsoll recommend`"
        )


def _risks(results: Sequence[WorkloadResult], is_enforced: bool, *, live: bool) -> list[list[Risk]]:
    of_quotas = quota_risks(results, live=live)
    return [
        limit_risks(result, live=live, is_enforced=is_enforced) + quota
        for result, quota in zip(results, of_quotas, strict=True)
    ]
