"""Measuring: what a pass found of each workload, added to what the store already holds."""

from collections.abc import Iterator, Mapping

import msgspec
from msgspec.structs import replace

from webhook.cluster.sizes import LearnedLimit, LearnedWorkload, NamespaceStore
from webhook.engine.defaults import default_amounts
from webhook.kube.owners import WorkloadRef
from webhook.kube.resources import STORAGE
from webhook.usage.model import DAY, HOUR, WHOLE_RUN, Measurement
from webhook.usage.need import need_of, round_up
from webhook.usage.sizes import POD_STORAGE, SizeKey
from webhook.workloads.report import NamespaceResult
from webhook.workloads.workload import Workload

FORGET_AFTER_DAYS = 35
MAX_NAMESPACE_BYTES = 768 << 10
STEPS = 12
"""Time is credited in steps of the learning period, so that a reading is no cause for a write."""
_PARTS_OF_A_LIMIT = 16
"""A need within a default rises in these steps, for the same reason."""
_NOTEWORTHY_BYTES = 16 << 20
_END_OF_RUN_SECONDS = 30
_RUNS_IN_TURN = ("CronJob", "ScaledJob")


class Evidence:
    def __init__(self, period: int, started: int) -> None:
        self._period = period
        self._step = max(period // STEPS, 1)
        self._started = started
        """Nothing was watched between an earlier process and this time."""
        self._marked_at: dict[WorkloadRef, int] = {}
        """When the high-water marks of each running Job were last read."""

    def remember(self, group: NamespaceResult, now: int) -> NamespaceStore:
        """Equal to `group.store` unless something noteworthy was found."""
        present = {workload.ref: workload for workload in group.workloads}
        workloads = {
            ref: each
            for ref, each in group.store.workloads.items()
            # Without a size, what is known of a workload that is gone is of no further use.
            if (ref in present or each.sizes or group.is_partly_read)
            and (
                now // DAY - each.last_pod_day <= FORGET_AFTER_DAYS
                or (ref in present and _has_pods(present[ref], now))
            )
        }
        for ref, workload in present.items():
            known = workloads.pop(ref, None)
            if entry := self._entry(workload, known, now):
                workloads[ref] = entry
        return replace(group.store, workloads=_within_cap(workloads), period=self._period)

    def _entry(
        self, workload: Workload, known: LearnedWorkload | None, now: int
    ) -> LearnedWorkload | None:
        ref = workload.ref
        if known is None or known.since != workload.usage.since:
            known = LearnedWorkload(ref.group, ref.kind, ref.name, since=workload.usage.since)
        limits, keys = _under_present_names(known, workload, now), workload.learned_keys
        within_default = dict(_needs_within_default(workload))
        is_whole = self._was_read_to_its_end(workload, now)
        is_short = workload.needs_more and not workload.withheld
        for key in keys:
            limit, measured = limits.get(key) or LearnedLimit(*key), workload.usage[key]
            found = _with_amounts(limit, measured, is_exact=is_short)
            found = self._with_time(found, measured, ref, is_whole, now)
            if within_default.get(key, 0) > max(found.need_within_default, found.size):
                found = replace(found, need_within_default=within_default[key])
            if found != limit:
                limits[key] = found
        # CI systems make and delete workloads all day, and few of them need a size.
        is_passing = ref.kind in ("Pod", "Job") or not workload.template
        is_new = is_passing and not known.limits and now - workload.first_pod < self._step
        if not limits or (is_new and not workload.needs_more):
            return None
        has_pods, only = keys and _has_pods(workload, now), workload.only_container
        pods = ({s.name for s in d.current if s.scope == "container"} for d, _ in workload.running)
        beside = [names - {only} for names in pods if only in names]
        return replace(
            known,
            limits=tuple(limits.values()),
            last_pod_day=now // DAY if has_pods or not known.last_pod_day else known.last_pod_day,
            children=tuple(sorted(workload.children)) or known.children,
            only_container=only if workload.template else known.only_container,
            beside_it=tuple(sorted(set().union(*beside))) if beside else known.beside_it,
        )

    def _was_read_to_its_end(self, workload: Workload, now: int) -> bool:
        """A finished pod has no cgroup left, so its mark must have been read just before."""
        marks = [each for each in workload.usage.measurements.values() if each.mark]
        slack = (
            _END_OF_RUN_SECONDS + max((m.mark_seconds % WHOLE_RUN for m in marks), default=0) // 20
        )
        was_read = (
            abs(workload.usage.succeeded_at - self._marked_at.get(workload.ref, -DAY)) <= slack
        )
        is_read = any(each.is_fully_read for each in marks)
        if is_read and workload.ref.kind in (*_RUNS_IN_TURN, "Job"):
            self._marked_at = {ref: at for ref, at in self._marked_at.items() if at > now - HOUR}
            self._marked_at[workload.ref] = now
        return was_read

    def _with_time(
        self, limit: LearnedLimit, measured: Measurement, ref: WorkloadRef, is_whole: bool, now: int
    ) -> LearnedLimit:
        # What was read under a limit is not stored, so neither is the time that it covers.
        is_stored = not (measured.limit or measured.unread_pods)
        history = measured.history if is_stored else 0
        watched = min(max(limit.watched_seconds, history), self._period)
        until, covered = limit.watched_until, limit.mark_seconds
        if limit.mark and is_whole:
            covered = WHOLE_RUN
        if measured.is_fully_read and limit.peak and watched < self._period:
            # A CronJob is watched between its runs too. Anything else must keep giving readings.
            gap = now - max(until, self._started) if until else 0
            gap = min(gap, self._period // 3 if ref.kind in _RUNS_IN_TURN else 2 * self._step)
            if not until or gap >= self._step:
                watched, until = min(watched + gap or 1, self._period), now
        if measured.is_current and is_stored and limit.mark and covered < self._period // 3:
            is_enough = measured.mark_seconds >= min(covered + self._step, self._period // 3)
            covered = measured.mark_seconds if is_enough or not covered else covered
        if not limit.peak and not limit.mark:
            return limit
        if until == limit.watched_until and watched < min(
            limit.watched_seconds + self._step, self._period
        ):
            watched = limit.watched_seconds or watched
        return replace(limit, watched_seconds=watched, watched_until=until, mark_seconds=covered)


def _under_present_names(
    known: LearnedWorkload, workload: Workload, now: int
) -> dict[SizeKey, LearnedLimit]:
    """An only container is the same one under any name. The old name stays, for a rollback."""
    limits = {each.key: each for each in known.limits}
    if workload.only_container not in ("", known.only_container):
        for old in (e for e in known.limits if e.key[:2] == ("container", known.only_container)):
            new = replace(old, name=workload.only_container, raised_at=now)
            limits[new.key] = max(new, limits.get(new.key, new), key=lambda each: each.size)
    return limits


def _needs_within_default(workload: Workload) -> Iterator[tuple[SizeKey, int]]:
    """Never above what the policy's default gives, so it raises nothing until that falls."""
    for key, policy in workload.defaulted_by.items() if workload.ref.kind != "Pod" else ():
        # Its emptyDirs count against the total of its containers' limits.
        held = (key, POD_STORAGE) if key[2] == STORAGE else (key,)
        needs = (need_of(workload.usage, k).amount for k in held if workload.usage[k].limit)
        need = max(filter(None, needs), default=0)
        if default := default_amounts(key[2], policy.containers[key[2]], None)[1]:
            most = default + (_room_for_volumes(workload, key, default) if need > default else 0)
            yield key, min(round_up(need, max(default // _PARTS_OF_A_LIMIT, 1)), most) // 1000


def _room_for_volumes(workload: Workload, key: SizeKey, default: int) -> int:
    """What this limit is given above the default, for the size limits of emptyDirs."""
    sizes, in_memory = workload.next_sizes(live=True), workload.usage.memory_volumes
    volumes = (each for each in sizes.values() if each.scope == "volume")
    room = sum(v.limit or 0 for v in volumes if key[2] == STORAGE or (key[1], v.name) in in_memory)
    given = sizes[key].limit if key in sizes else None
    return min(room, max((given or 0) - default, 0))


def _has_pods(workload: Workload, now: int) -> bool:
    """Or had some within a day."""
    last_run = max(workload.usage.succeeded_at, workload.scheduled_at)
    return bool(workload.running) or last_run > now - DAY


def _with_amounts(limit: LearnedLimit, measured: Measurement, *, is_exact: bool) -> LearnedLimit:
    """A peak that has barely moved is left as it is, unless it calls for a raise."""

    def higher(stored: int, found: int) -> int:
        slack = 0 if is_exact else max(stored // 50, _NOTEWORTHY_BYTES)
        return found if found > stored + slack or not stored else stored

    return replace(
        limit,
        peak=higher(limit.peak, measured.unlimited_peak),
        mark=higher(limit.mark, measured.unlimited_mark),
        near_limit=higher(limit.near_limit, measured.near_limit),
        working_set_near_limit=limit.working_set_near_limit or measured.working_set_near_limit,
        killed_at_limit=max(limit.killed_at_limit, measured.killed_at),
    )


def _within_cap(
    workloads: Mapping[WorkloadRef, LearnedWorkload],
) -> dict[WorkloadRef, LearnedWorkload]:
    """Those that have a size come first, and of them the most recently run."""
    kept, room = {}, MAX_NAMESPACE_BYTES
    for ref in sorted(
        workloads, key=lambda r: (not workloads[r].sizes, -workloads[r].last_pod_day, r)
    ):
        length = len(msgspec.json.encode(workloads[ref])) + len(ref.name)
        if length <= room:
            room -= length
            kept[ref] = workloads[ref]
    return kept
