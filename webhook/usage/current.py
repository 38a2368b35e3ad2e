"""Adds one reading of a running pod to the usage of its workload."""

from collections.abc import Iterator

from webhook.kube.meta import seconds_of
from webhook.kube.resources import MEMORY, STORAGE
from webhook.kube.stored_pod import ContainerStatus, StoredPod
from webhook.usage.model import WHOLE_RUN, WorkloadUsage
from webhook.usage.sizes import POD_MEMORY, POD_STORAGE, Size, SizeKey, Sizes, limit_in_bytes
from webhook.usage.sources import ContainerReading, PodReading

STARTING_SECONDS = 60
"""For so long after its start, a container may have no reading, and its CPU is not typical."""
MAX_RESTARTS = 1

_Statuses = dict[str | None, ContainerStatus]
_NOT_READ = ContainerReading()
_NO_STATUS = ContainerStatus()


def add_readings(
    pod: StoredPod, sizes: Sizes, reading: PodReading, usage: WorkloadUsage, now: float
) -> tuple[SizeKey, ...]:
    """Returns what should have been read, and was not."""
    by_key = {size.key: size for size in sizes}
    statuses = {each.name: each for each in pod.status.all_container_statuses}
    unread = [
        *_add_memory(pod, statuses, by_key, reading, usage, now),
        *_add_storage(pod, statuses, by_key, reading, usage),
    ]
    if now - seconds_of(pod.created) < 2 * STARTING_SECONDS:
        return ()  # A kubelet first measures a pod's volumes after a minute or two.
    for key in unread:
        usage[key].unread_pods += 1
    return tuple(unread)


def _is_idle(status: ContainerStatus) -> bool:
    """It has yet to start, or has completed while its pod runs on, so there is nothing to read."""
    if not status.state or status.state.running or status.restart_count:
        return False
    return not (status.state.terminated and status.state.terminated.exit_code)


def _add_memory(
    pod: StoredPod,
    statuses: _Statuses,
    sizes: dict[SizeKey, Size],
    reading: PodReading,
    usage: WorkloadUsage,
    now: float,
) -> Iterator[SizeKey]:
    shared, parts, ages = limit_in_bytes(sizes.get(POD_MEMORY)), [], []
    for container, role in pod.all_containers():
        name, status = container.name or "", statuses.get(container.name, _NO_STATUS)
        key: SizeKey = "container", name, MEMORY
        measured, read = usage[key], reading.containers.get(name, _NOT_READ)
        limit = limit_in_bytes(sizes.get(key)) or shared
        if status.restart_count > MAX_RESTARTS:
            measured.add_doubt("it keeps restarting")
        if role == "init" and (read.memory is None or (status.state and status.state.terminated)):
            if reading.mark and pod.status.phase == "Running":
                measured.add_mark(reading.mark, limit, WHOLE_RUN)
                measured.is_current = True
            continue
        if read.memory is None:
            if not _is_idle(status):
                yield from (key, POD_MEMORY) if POD_MEMORY in sizes else (key,)
            continue
        running = status.state and status.state.running
        started = read.started or seconds_of(running.started_at if running else None)
        age = max(int((read.time or now) - started), 0) if started else None
        measured.add_reading(read.memory, limit, read.unreclaimable)
        measured.is_current = True
        if key in sizes and sizes[key].is_ours and read.unreclaimable is None:
            measured.add_working_set(read.memory, limit)
        if read.mark:
            measured.add_mark(read.mark, limit, age or 0)
        if read.millicores is not None and (age is None or age >= STARTING_SECONDS):
            # A start can take many times the usual CPU, and no pod should reserve that for good.
            usage.add_cpu(name, read.millicores)
        parts.append(read)
        ages.append(age or 0)
    if parts and POD_MEMORY in sizes:
        unreclaimable = sum(each.unreclaimable or 0 for each in parts)
        usage[POD_MEMORY].add_reading(sum(e.memory or 0 for e in parts), shared, unreclaimable)
        usage[POD_MEMORY].is_current = True
        if reading.mark:
            usage[POD_MEMORY].add_mark(reading.mark, shared, min(ages))


def _add_storage(
    pod: StoredPod,
    statuses: _Statuses,
    sizes: dict[SizeKey, Size],
    reading: PodReading,
    usage: WorkloadUsage,
) -> Iterator[SizeKey]:
    """Each container's writable layer and logs, each emptyDir, and the whole pod."""
    containers, on_disk = pod.all_containers(), []
    found: dict[SizeKey, int | None] = {}
    for name in (container.name or "" for container, role in containers if role != "init"):
        used = reading.containers.get(name, _NOT_READ).storage
        if used is not None or not _is_idle(statuses.get(name, _NO_STATUS)):
            on_disk.append(used)
            found["container", name, STORAGE] = used
    for volume in pod.empty_dirs():
        found["volume", volume.name, STORAGE] = reading.volumes.get(volume.name)
        if not volume.medium:
            on_disk.append(reading.volumes.get(volume.name))
    if known := [each for each in on_disk if each is not None]:
        found[POD_STORAGE] = max(sum(known), reading.storage or 0)
    if None in on_disk:
        yield POD_STORAGE
    for key, used in found.items():
        if used is None:
            yield key
        else:
            usage[key].add_reading(used, limit_in_bytes(sizes.get(key)), unreclaimable=used)
            usage[key].is_current = True
