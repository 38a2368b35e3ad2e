"""Whether a namespace's ResourceQuotas can hold all the replicas of its workloads."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from webhook.check.inputs import WorkloadManifest
from webhook.engine.decision import Decision
from webhook.engine.findings import PodWarning
from webhook.kube.quantity import Quantity
from webhook.kube.quota import ResourceQuota
from webhook.text import counted, printable


def quota_warnings(
    decided: Iterable[tuple[WorkloadManifest, Decision]],
) -> Iterator[tuple[int, PodWarning]]:
    """For each workload that no longer fits beside those before it: its index, and a warning."""
    # Two builds may be alternatives, as dev and prod are, so they do not add up.
    by_build: dict[tuple[str | None, ResourceQuota], Counter[str]] = defaultdict(Counter)
    for index, (workload, decision) in enumerate(decided):
        for quota in decision.context.quotas:
            is_refused = any(each.rule == "quota" for each in decision.denials)
            if is_refused or not quota.covers_qos(decision.pod):
                continue
            taken = by_build[workload.build, quota]
            for key, amount in quota.usage(decision.pod).items():
                needed, others = (
                    amount * workload.replicas,
                    taken[key] + quota.used.get(key, 0),
                )
                taken[key] += needed
                if needed and needed + others > quota.hard[key]:
                    yield index, _warning(quota, key, workload.replicas, needed, others)


def _warning(quota: ResourceQuota, key: str, replicas: int, needed: int, others: int) -> PodWarning:
    hard = quota.hard[key]
    beside = f", and other pods take {Quantity.of(others, hard.notation)}" if others else ""
    return PodWarning(
        "quota",
        f"ResourceQuota {printable(quota.name)} cannot hold {counted(replicas, 'pod')} of this "
        f"workload: {printable(key)} would be {Quantity.of(needed, hard.notation)}{beside}, but it "
        f"allows {hard}; ask for less, or raise the quota",
    )
