"""The recent kills, at limits that Plimsoll set, that a pod's status records."""

import re
from collections.abc import Iterator
from hashlib import sha256

import msgspec
from msgspec import Raw, Struct

from webhook.kube.meta import seconds_of
from webhook.kube.stored_pod import StoredPod
from webhook.usage.kills import kills_of
from webhook.usage.model import MINUTE, Kill, WorkloadUsage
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
        if not kill.limit_is_ours:
            continue
        usage = WorkloadUsage()
        usage.add_kill(kill)
        message = killed_risk(kill, usage).message
        if kill.reason == "Evicted":
            # An eviction has no time of its own, but it is the last thing to happen to a pod.
            changes = (seconds_of(c.last_transition_time) for c in pod.status.conditions or ())
            times = {"evicted": max(changes, default=0) or now}
        else:
            times = {f"{kill.name}/{time}": time for time in _oom_times(pod, kill)}
        for which, time in times.items():
            if time > now - RECENT_SECONDS:
                identifier = sha256(f"{pod.uid}/{which}".encode()).hexdigest()[:12]
                yield pod, RecentKill(identifier, time, kill.reason, message)


def _oom_times(pod: StoredPod, kill: Kill) -> Iterator[int]:
    """A kill shows first in `state`, and once the container has restarted, in `lastState`."""
    for status in pod.status.all_container_statuses:
        for state in (status.last_state, status.state) if status.name == kill.name else ():
            if state and state.terminated and state.terminated.reason == "OOMKilled":
                yield seconds_of(state.terminated.finished_at)
