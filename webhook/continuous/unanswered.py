"""Tells the kills that still need a person from those that a larger limit has answered."""

from collections import Counter
from math import inf

from webhook.continuous.recorder import RECENT_SECONDS
from webhook.kube.quantity import Quantity
from webhook.usage.model import Kill
from webhook.usage.sizes import SizeKey
from webhook.workloads.report import AuditReport
from webhook.workloads.workload import Workload

SECONDS_TO_ANSWER = 5
_MAX_PER_NAMESPACE = 100


class RecentKills:
    """They are kept between passes, since a killed pod may be gone by the next."""

    def __init__(self) -> None:
        self._kills: dict[str, dict[tuple[str, SizeKey, Quantity | None], tuple[Kill, int]]] = {}
        """By namespace, each with when it was first seen."""

    def add(self, namespace: str, kill: Kill, now: int) -> None:
        known, key = self._kills.setdefault(namespace, {}), (kill.pod, kill.key, kill.limit)
        if key in known:
            known[key] = kill, known[key][1]
        elif len(known) < _MAX_PER_NAMESPACE:
            known[key] = kill, now

    def unanswered(self, report: AuditReport, started: int) -> Counter[str]:
        """By namespace. A kill whose answer this pass might have missed is left for the next."""
        counts: Counter[str] = Counter()
        present = {group.namespace.name: group.workloads for group in report.namespaces}
        self._kills = {name: each for name, each in self._kills.items() if each and name in present}
        for name, known in self._kills.items():
            for key, (kill, seen_at) in list(known.items()):
                if seen_at + SECONDS_TO_ANSWER > started:
                    continue
                is_answered = _is_answered(kill, present[name])
                counts[name] += not is_answered
                if is_answered or kill.time <= started - RECENT_SECONDS:
                    del known[key]
        return +counts


def _is_answered(kill: Kill, workloads: list[Workload]) -> bool:
    """Whether the next pod gets more than the one that was killed."""
    limit = kill.limit or 0
    owners = [w for w in workloads if any(each.pod == kill.pod for each in w.usage.kills)]
    # Once the pod is gone, its workload is known by the kill that the store remembers.
    owners = owners or [w for w in workloads if 0 < limit <= w.usage[kill.key].killed_at * 1000]
    sizes = (each.next_sizes(live=True).get(kill.key) for each in owners)
    return any(((size and size.limit) or inf) > limit for size in sizes)
