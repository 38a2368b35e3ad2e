"""The policy's exceptions: which have expired, soon will, or match nothing."""

from datetime import date
from typing import Literal

from msgspec import Struct

from webhook.audit.rows import Row
from webhook.kube.namespace import Namespace
from webhook.kube.pod import Pod
from webhook.policy.document import PolicyException
from webhook.policy.policy import Policy

SOON_DAYS = 30

State = Literal["expired", "expiring", "unused", "active"]


class WaiverUse(Struct):
    index: int
    waiver: PolicyException
    state: State
    workloads: int
    """How many it matches, expired or not."""


class Waivers:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._matched: list[set[int]] = [set() for _ in policy.exceptions]

    def note(self, row: Row, pod: Pod, namespace: Namespace) -> None:
        if self._matched and pod.spec:
            for container, role in pod.all_containers():
                for index in self._policy.matching(container, role, pod.labels, namespace)[1]:
                    self._matched[index].add(id(row))

    def uses(self, today: date) -> list[WaiverUse]:
        pairs = enumerate(zip(self._policy.exceptions, self._matched, strict=True))
        return [WaiverUse(i, w, _state(w, bool(rows), today), len(rows)) for i, (w, rows) in pairs]


def _state(waiver: PolicyException, is_used: bool, today: date) -> State:
    if waiver.has_expired(today):
        return "expired"
    if not is_used:
        return "unused"
    return "expiring" if waiver.expires and (waiver.expires - today).days <= SOON_DAYS else "active"
