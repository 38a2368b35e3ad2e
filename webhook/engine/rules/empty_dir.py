from collections.abc import Iterator
from math import inf

from webhook.engine.findings import POD_LEVEL, Severity, Violation
from webhook.engine.rules.rule import Rule, RuleInput, above, below
from webhook.kube.pod_resources import EmptyDirVolume, PodResources
from webhook.kube.quantity import Quantity
from webhook.kube.resources import MEMORY, STORAGE
from webhook.kube.totals import binding_limit, containers_total
from webhook.policy.document import Bounds


def check(pod: RuleInput) -> Iterator[Violation]:
    volumes = [each for each in pod.resources.empty_dirs if each.counts_as and not each.invalid]
    cap = containers_total(pod.resources.containers, STORAGE, "limit") if volumes else None
    for volume in volumes:
        size = volume.size_limit
        yield from _bounds(volume, pod.policy.size_limit)
        if volume.counts_as == STORAGE and size and cap and size > cap:
            problem = f"sizeLimit {size} is above the pod's whole {STORAGE} limit of {cap}"
            remedy = f"raise a container's {STORAGE} limit"
            yield volume_violation(volume, problem, remedy, 0, "advice")
        elif volume.counts_as == MEMORY and size:
            yield from _above_memory_limit(pod.resources, volume, size)


def _above_memory_limit(
    pod: PodResources, volume: EmptyDirVolume, size: Quantity
) -> Iterator[Violation]:
    """Its files count against the memory of whichever container writes them."""
    limits = [binding_limit(pod, pod.containers[i], MEMORY) for i in volume.written.mounted_by]
    if limits and all(limits) and size > (limit := max(filter(None, limits))):
        problem = (
            f"sizeLimit {size} is above the memory limit of {limit} that its files count against"
        )
        yield volume_violation(volume, problem, "raise the memory limit", 0, "advice")


def _bounds(volume: EmptyDirVolume, bounds: Bounds) -> Iterator[Violation]:
    size = volume.size_limit
    if not size:
        if bounds.presence == "required" or (size == 0 and bounds.max is not None):
            problem = (
                "sizeLimit is not set" if size is None else "sizeLimit is 0, which means no limit"
            )
            yield volume_violation(
                volume, problem, "set it to the most that the volume may hold", inf
            )
    elif bounds.presence == "forbidden":
        yield volume_violation(volume, f"sizeLimit {size} is not allowed", "remove it", 0)
    elif bounds.min is not None and size < bounds.min:
        yield volume_violation(volume, *below("sizeLimit", size, bounds.min))
    elif bounds.max is not None and size > bounds.max:
        yield volume_violation(volume, *above("sizeLimit", size, bounds.max))


def volume_violation(
    volume: EmptyDirVolume, problem: str, remedy: str, excess: float, severity: Severity = "policy"
) -> Violation:
    where = POD_LEVEL, volume.subject, volume.path
    return Violation("empty-dir", *where, problem, remedy, excess=excess, severity=severity)


RULE = Rule(
    "empty-dir",
    check,
    broken_when="An emptyDir's `sizeLimit` is missing or out of bounds. One above the "
    "storage or memory limit that it counts against only earns a warning.",
    why="An emptyDir counts against the pod's storage limit or, with `medium: Memory`, against "
    "its memory. A size limit says how much of that the volume is meant to take.",
    policy="""\
emptyDir:
  sizeLimit: {presence: required, max: 20Gi}
""",
    broken="""\
containers:
  - name: app
volumes:
  - {name: cache, emptyDir: {}}
""",
    corrected="""\
containers:
  - name: app
volumes:
  - {name: cache, emptyDir: {sizeLimit: 500Mi}}
""",
)
