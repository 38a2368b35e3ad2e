from collections.abc import Iterator
from math import inf

from webhook.engine.findings import POD_LEVEL, Severity, Violation
from webhook.engine.rules.rule import Rule, RuleInput
from webhook.kube.pod_resources import EmptyDirVolume
from webhook.kube.resources import STORAGE
from webhook.kube.totals import containers_total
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
        problem = f"sizeLimit {size} is below the minimum of {bounds.min}"
        yield volume_violation(
            volume, problem, f"raise it to {bounds.min} or more", bounds.min - size
        )
    elif bounds.max is not None and size > bounds.max:
        problem = f"sizeLimit {size} is above the maximum of {bounds.max}"
        yield volume_violation(
            volume, problem, f"lower it to {bounds.max} or less", size - bounds.max
        )


def volume_violation(
    volume: EmptyDirVolume, problem: str, remedy: str, excess: float, severity: Severity = "policy"
) -> Violation:
    subject = volume.subject
    return Violation(
        "empty-dir",
        POD_LEVEL,
        subject,
        volume.path,
        problem,
        remedy,
        excess=excess,
        severity=severity,
    )


RULE = Rule(
    "empty-dir",
    check,
    broken_when="An emptyDir's `sizeLimit` is missing or out of bounds. One above the pod's "
    "storage limit only earns a warning.",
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
