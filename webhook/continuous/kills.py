"""The recent kills, at limits that Plimsoll set, that a pod's status records."""

import re
from collections.abc import Iterator
from hashlib import sha256

import msgspec
from msgspec import Raw, Struct

from webhook.kube.stored_pod import StoredPod
from webhook.usage.kills import kills_of
from webhook.usage.model import MINUTE, WorkloadUsage
from webhook.usage.sizes import undo_patch_keeping_sizes
from webhook.workloads.risks import killed_risk

RECENT_SECONDS = 45 * MINUTE
"""Older kills are ignored: the Event that says whether they were counted may have expired."""

_MENTIONS_A_KILL = re.compile(rb'"(OOMKilled|Evicted)"')


class RecentKill(Struct, frozen=True):
    identifier: str
    """The same however often, and by whichever process, it is read."""
    time: int
    reason: str
    message: str


def recent_kills(raw: Raw, now: int) -> Iterator[tuple[StoredPod, RecentKill]]:
    """A pod is decoded only if its JSON mentions a kill, which few do."""
    if not _MENTIONS_A_KILL.search(memoryview(raw)):
        return
    pod = msgspec.json.decode(raw, type=StoredPod)
    for kill in kills_of(pod, undo_patch_keeping_sizes(pod)):
        time = kill.time or now
        if kill.limit_is_ours and kill.is_at_limit and time > now - RECENT_SECONDS:
            usage = WorkloadUsage()
            usage.add_kill(kill)
            which = "evicted" if kill.reason == "Evicted" else f"{kill.name}/{time}"
            identifier = sha256(f"{pod.uid}/{which}".encode()).hexdigest()[:12]
            yield pod, RecentKill(identifier, time, kill.reason, killed_risk(kill, usage).message)
