"""What each limit of a workload's pods must allow, from all the measurements that bear on it."""

from msgspec import Struct
from msgspec.structs import replace

from webhook.kube.quantity import Quantity
from webhook.kube.resources import CPU, STORAGE
from webhook.text import quoted
from webhook.usage.model import Measurement, WorkloadUsage
from webhook.usage.sizes import POD_STORAGE, SizeKey


class Need(Struct, frozen=True, gc=False):
    peak: Quantity | None = None
    """For CPU, the 95th percentile."""
    amount: Quantity | None = None
    is_complete: bool = False
    """If not, the real need may be higher."""
    basis: str = "no reading"
    only_at_start: bool = False


def need_of(usage: WorkloadUsage, key: SizeKey) -> Need:
    scope, name, resource = key
    if key == POD_STORAGE:
        return _measured(usage.pod_storage)
    if scope == "volume":
        return _measured((usage.volumes or {}).get(name))
    if scope == "pod":
        return _total(
            {each: need_of(usage, ("container", each, resource)) for each in usage.containers}
        )
    if (container := usage.containers.get(name)) is None:
        return Need()
    if resource == STORAGE:
        return _measured(container.storage)
    need = _measured(container.memory)
    if resource == CPU:
        return replace(need, peak=cpu, amount=cpu) if (cpu := container.cpu) is not None else Need()
    files = usage.files_in_memory(name)
    if (files.need or 0) > (need.amount or 0):
        return replace(need, amount=files.need, basis=f"{files.peak} in an emptyDir in memory")
    return need


def _measured(measurement: Measurement | None) -> Need:
    if measurement is None:
        return Need()
    return Need(
        measurement.peak,
        measurement.need,
        measurement.is_complete,
        measurement.basis,
        measurement.only_at_start,
    )


def _total(by_container: dict[str, Need]) -> Need:
    """Of the containers that share a pod-level limit."""
    parts = by_container.values()
    peaks = [each.peak for each in parts if each.peak is not None]
    needs = [each.amount for each in parts if each.amount is not None]
    total = replace(next(iter(parts), Need()), peak=_sum(peaks), amount=_sum(needs))
    for name, need in by_container.items():
        if not need.is_complete:
            basis = f"container {quoted(name)}: {need.basis}"
            return replace(need, peak=total.peak, amount=total.amount, basis=basis)
    return total


def _sum(amounts: list[Quantity]) -> Quantity | None:
    return Quantity.of(sum(amounts), amounts[0].notation) if amounts else None
