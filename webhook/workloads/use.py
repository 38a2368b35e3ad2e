"""Each size of a workload's next pod, beside what its pods were measured to use."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from webhook.kube.quantity import Quantity
from webhook.kube.resources import CPU, STORAGE
from webhook.text import quoted
from webhook.usage.model import Measurement, WorkloadUsage
from webhook.workloads.decisions import Forecast
from webhook.workloads.results import WorkloadResult
from webhook.workloads.sizes import POD_STORAGE, Size, SizeKey

_SCOPES = ("container", "volume", "pod")


class Use(Struct, frozen=True, gc=False):
    peak: Quantity | None = None
    """For CPU, the 95th percentile."""
    need: Quantity | None = None
    is_complete: bool = False
    """If not, the real need may be higher."""
    basis: str = "no reading"
    only_at_start: bool = False


def sizes_and_use(result: WorkloadResult) -> list[tuple[Size, Use]]:
    """Containers come first, and the whole pod last."""
    sizes = sorted(next_sizes(result, live=False).values(), key=lambda s: _SCOPES.index(s.scope))
    return [(size, use_of(result.usage, size.key)) for size in sizes]


def next_sizes(result: WorkloadResult, *, live: bool) -> dict[SizeKey, Size]:
    """Where its template and its pods differ, the lowest limit that is ours, or the template's."""
    sizes = _tightest(each.forecast_for(live=live) for each in result.decisions)
    # A template lacks the injected containers, whose limits add to the pod's total.
    of_pods = _tightest(each.forecast_for(live=live) for each, _ in result.running)
    if (total := of_pods.get(POD_STORAGE)) and total.is_ours:
        sizes[POD_STORAGE] = total
    return sizes


def use_of(usage: WorkloadUsage, key: SizeKey) -> Use:
    scope, name, resource = key
    if key == POD_STORAGE:
        return _measured(usage.pod_storage)
    if scope == "volume":
        return _measured((usage.volumes or {}).get(name))
    if scope == "pod":
        return _total(
            {each: use_of(usage, ("container", each, resource)) for each in usage.containers}
        )
    if (container := usage.containers.get(name)) is None:
        return Use()
    if resource == STORAGE:
        return _measured(container.storage)
    use = _measured(container.memory)
    if resource == CPU:
        return replace(use, peak=cpu, need=cpu) if (cpu := container.cpu) is not None else Use()
    files = usage.files_in_memory(name)
    if (files.need or 0) > (use.need or 0):
        return replace(use, need=files.need, basis=f"{files.peak} in an emptyDir in memory")
    return use


def _tightest(forecasts: Iterable[Forecast]) -> dict[SizeKey, Size]:
    sizes: dict[SizeKey, Size] = {}
    for forecast in forecasts:
        for size in forecast.sizes:
            known = sizes.setdefault(size.key, size)
            if size.is_ours and (not known.is_ours or (size.limit or 0) < (known.limit or 0)):
                sizes[size.key] = size
    return sizes


def _measured(measurement: Measurement | None) -> Use:
    if measurement is None:
        return Use()
    return Use(
        measurement.peak,
        measurement.need,
        measurement.is_complete,
        measurement.basis,
        measurement.only_at_start,
    )


def _total(by_container: dict[str, Use]) -> Use:
    """Of the containers that share a pod-level limit."""
    parts = by_container.values()
    peaks = [each.peak for each in parts if each.peak is not None]
    needs = [each.need for each in parts if each.need is not None]
    total = replace(next(iter(parts), Use()), peak=_sum(peaks), need=_sum(needs))
    for name, use in by_container.items():
        if not use.is_complete:
            basis = f"container {quoted(name)}: {use.basis}"
            return replace(use, peak=total.peak, need=total.need, basis=basis)
    return total


def _sum(amounts: list[Quantity]) -> Quantity | None:
    return Quantity.of(sum(amounts), amounts[0].notation) if amounts else None
