"""The sizing rule: what a limit must allow, given what was measured, and how sure that is."""

from msgspec import Struct
from msgspec.structs import replace

from webhook.kube.quantity import Quantity
from webhook.kube.resources import CPU, MEMORY, STORAGE
from webhook.text import counted
from webhook.usage.model import (
    DAY,
    HOUR,
    LONG_HISTORY,
    MINUTE,
    WHOLE_RUN,
    Measurement,
    WorkloadUsage,
)
from webhook.usage.sizes import SizeKey

MEBIBYTE = 1000 << 20
"""In thousandths, as a Quantity counts."""

# docs/learned-sizes.md says where these come from.
LONG_HISTORY_PERCENT = 115
SHORT_HISTORY_PERCENT = 200
NEAR_LIMIT_GROWTH_PERCENT = 130
MAX_FROM_MARK = 2 << 30


class Need(Struct, frozen=True, gc=False):
    peak: Quantity | None = None
    """With the high-water mark. For CPU, the 95th percentile."""
    amount: Quantity | None = None
    is_complete: bool = False
    """If not, the real need may be higher, and no new limit should rest on it."""
    basis: str = "no reading"
    wait: int | None = None
    """The seconds until it is complete, if only time is missing."""


def needed_bytes(measured: Measurement, is_long: bool, heap_percent: int = 100) -> int:
    """Under a limit, only a kill or use that is close to that limit shows a need for more."""
    margin = LONG_HISTORY_PERCENT if is_long else SHORT_HISTORY_PERCENT

    def from_readings(peak: int, mark: int) -> int:
        from_mark = min(mark * LONG_HISTORY_PERCENT // 100, MAX_FROM_MARK)
        return max(peak * margin // 100, peak * 100 // heap_percent, from_mark)

    return max(
        from_readings(measured.unlimited_peak, measured.unlimited_mark),
        min(from_readings(measured.peak or 0, measured.mark), measured.limit),
        measured.near_limit * NEAR_LIMIT_GROWTH_PERCENT // 100,
        measured.working_set_near_limit * NEAR_LIMIT_GROWTH_PERCENT // 100,
        measured.killed_at * 2,
    )


def need_of(usage: WorkloadUsage, key: SizeKey, *, under_limits: bool = True) -> Need:
    """Without `under_limits`, use that stayed well within a limit is no need for that limit."""
    scope, name, resource = key
    if resource == CPU:
        return _cpu_need(usage, [c for c in usage.millicores if scope == "pod" or c == name])
    share = dict(usage.heap_shares).get(name) if resource == MEMORY else None
    measured = usage.measurements.get(key) or Measurement()
    measured = measured if under_limits else replace(measured, limit=0)
    need = _need(measured, usage.period, share.percent if share else 100)
    # Files that an earlier container wrote are in no working set, but count against the limit.
    for container, volume in sorted(usage.memory_volumes) if resource == MEMORY else ():
        if container != name:
            continue
        files = need_of(usage, ("volume", volume, STORAGE), under_limits=under_limits)
        amount, own = int(files.amount or 0), measured.unlimited_peak * 1000
        if amount and files.peak and files.peak > own:  # So they cannot all be its own.
            amount = max(amount, files.peak + own)
        if amount > (need.amount or 0):
            basis = f"{files.peak} in an emptyDir in memory"
            need = replace(need, amount=round_up(amount, MEBIBYTE), basis=basis)
    return need


def doubts_about(usage: WorkloadUsage, container: str, resource: str) -> list[str]:
    """Why what is known of a container is no reason to give it less CPU or memory."""
    measured, share = usage["container", container, MEMORY], dict(usage.heap_shares).get(container)
    doubts = [*measured.doubts, *([share.reason] if share and resource == MEMORY else [])]
    history = usage.cpu_history.get(container, 0) if resource == CPU else measured.history
    if history < LONG_HISTORY:
        has = f", and it has {duration(history)}" if history else ""
        doubts.append(f"that takes three days of history from Prometheus{has}")
    if measured.unread_pods:
        doubts.append("not every pod was read")
    return doubts


def _cpu_need(usage: WorkloadUsage, containers: list[str]) -> Need:
    if not containers:
        return Need()
    cpu = Quantity.of(sum(usage.millicores[each] for each in containers))
    history = min(usage.cpu_history.get(each, 0) for each in containers)
    return Need(cpu, cpu, history >= LONG_HISTORY, _basis(Measurement(peak=0, history=history)))


def _need(measured: Measurement, period: int, heap_percent: int) -> Need:
    peak = max(measured.peak or 0, measured.mark)
    is_read = measured.peak is not None or bool(peak)
    seconds = max(measured.history, measured.watched)
    amount = needed_bytes(measured, seconds >= period, heap_percent)
    has_gaps, marked = measured.unread_pods or measured.has_unseen_peak, measured.mark_seconds
    if has_gaps:  # Only the time in which the audit pod read every pod counts.
        seconds, marked = measured.watched, measured.watched_mark
    waits = [period - seconds] if seconds else []
    if 0 < measured.mark <= amount and (marked or not has_gaps):
        waits.append(period // 3 - marked)
    wait = max(min(waits), 0) if waits else None
    return Need(
        whole_mebibytes(peak) if is_read else None,
        whole_mebibytes(amount) if is_read or amount else None,
        wait == 0,
        _basis(measured),
        wait or None,
    )


def _basis(measured: Measurement) -> str:
    parts = []
    if measured.watched > max(measured.history, 1):
        parts.append(f"{duration(measured.watched)} of readings")
    elif measured.history:
        parts.append(f"{duration(measured.history)} of history")
    elif measured.peak is not None:
        parts.append("one reading")
    if measured.mark:
        is_whole = measured.mark_seconds >= WHOLE_RUN
        covered = "a whole run" if is_whole else duration(measured.mark_seconds)
        parts.append(f"the high-water mark of {covered}")
    if near := max(measured.near_limit, measured.working_set_near_limit):
        parts.append(f"{whole_mebibytes(near)} in use near its limit")
    # A pass that reads no pod at all rests on the audit pod's readings.
    unread = measured.unread_pods + measured.has_unseen_peak
    if parts and unread and (measured.is_current or not measured.watched):
        parts.append(f"{counted(unread, 'pod')} not read")
    killed = [f"killed at {Quantity.of(measured.killed_at * 1000, 'binary')}"]
    return ", ".join((parts or ["no reading"]) + (killed if measured.killed_at else []))


def whole_mebibytes(size: int) -> Quantity:
    return round_up(size * 1000, MEBIBYTE)


def round_up(amount: int, step: int) -> Quantity:
    """An amount of memory or storage, as a whole number of steps."""
    return Quantity.of(-(-amount // step) * step, "binary")


def duration(seconds: int) -> str:
    if seconds >= 2 * DAY:
        return counted(seconds // DAY, "day")
    if seconds >= 2 * HOUR:
        return counted(seconds // HOUR, "hour")
    return counted(seconds // MINUTE, "minute") if seconds >= MINUTE else counted(seconds, "second")
