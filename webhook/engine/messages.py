"""The words of denials and warnings, which are the same in every interface."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Literal

from webhook.engine.findings import Change, PodWarning, Violation
from webhook.engine.rules.empty_dir import volume_violation
from webhook.kube.limit_range import LimitRange
from webhook.kube.namespace import enforce_command
from webhook.kube.pod_resources import PodResources
from webhook.kube.resources import STORAGE
from webhook.kube.totals import containers_total
from webhook.kube.workloads import REPAIR, WorkloadKind
from webhook.text import FieldPath, counted, dotted, listed, printable

_MAX_DENIAL_LINES = 200
_dotted = lru_cache(maxsize=256)(dotted)


def denial(violations: Sequence[Violation], template_path: FieldPath) -> str:
    """One line for each violation."""
    lines = [
        f"{violation} at {_dotted(template_path + violation.path)}"
        for violation in violations[:_MAX_DENIAL_LINES]
    ]
    if len(violations) == 1:
        return lines[0]
    if len(violations) > _MAX_DENIAL_LINES:
        lines.append(f"and {len(violations) - _MAX_DENIAL_LINES:,} more")
    return "\n- ".join([f"{counted(len(violations), 'violation')} of the resource policy:", *lines])


def lost_patch(changes: Sequence[Change]) -> str:
    first = changes[0]
    effect = f"lacks the {first.label} that it would have got"
    if first.was is not None:
        effect = f"still has the {first.label} {first.was} that would have been corrected"
    return (
        f"Plimsoll's patching call was lost, so {first.subject} {effect}; retry. If this lasts, "
        "the webhook configuration zzzz-plimsoll is missing, or a later webhook changes the pod"
    )


def repair_hint(kind: WorkloadKind, namespace: str, name: str) -> str:
    target = f"{kind.resource}.{kind.group}".rstrip(".") + f"/{name}"
    words = ["kubectl", "annotate", "--overwrite", "-n", namespace, target, f"{REPAIR}=true"]
    command = printable(shlex.join(words))
    return f"To admit it as it is and have its pods repaired, as for a rollback, run: {command}"


def baseline_warning(namespace: str) -> PodWarning:
    command = enforce_command(printable(namespace))
    text = f"this namespace is in the baseline, which only warns; to enforce: {command}"
    return PodWarning("baseline", text)


def change_warnings(changes: Iterable[Change], *, applied: bool) -> Iterator[PodWarning]:
    """A line for each container. An added request hurts no pod, so once applied it is left out."""
    by_subject: dict[str, tuple[FieldPath, list[str], list[str]]] = {}
    gets, has = ("gets", "has") if applied else ("would get", "would have")
    kind: Literal["patch", "unenforced-patch"] = "patch" if applied else "unenforced-patch"
    for change in changes:
        if change.is_learned:
            if change.side == "limit":
                text = f"{gets} {change.label} {change.value}, a size that was learned from its use"
                text += "; set one of your own to pin it"
                yield PodWarning(kind, text, change.subject, change.path)
            continue
        _, added, rewritten = by_subject.setdefault(change.subject, (change.path, [], []))
        if change.value is None:
            rewritten.append(f"{change.label} {change.was} removed")
        elif change.was is not None:
            rewritten.append(f"{change.label} raised from {change.was} to {change.value}")
        elif change.side != "request" or not applied:
            added.append(f"{change.label} {change.value}")
    for subject, (path, added, rewritten) in by_subject.items():
        own = "your own" if len(added) > 1 else "one of your own"
        texts = [f"{gets} {listed(added)} by default; set {own} if it needs more"] if added else []
        if rewritten:
            texts.append(f"{has} its {listed(rewritten)}")
        for text in texts:
            yield PodWarning(kind, text, subject, path)


def guess_warning(change: Change) -> PodWarning:
    """For a limit that `--fix` writes, though the author did not choose it."""
    text = (
        f"is fixed with {change.label} {change.value}, which is a guess and overrides any "
        "default of its namespace; make sure that it is enough"
    )
    return PodWarning("guess", text, change.subject, change.path)


def unsized_empty_dir_warnings(pod: PodResources, changes: list[Change]) -> Iterator[PodWarning]:
    """A default storage limit also caps the emptyDirs, which their author may not expect."""
    unsized = [
        v for v in pod.empty_dirs if v.counts_as == STORAGE and not (v.size_limit or v.invalid)
    ]
    if unsized and any((c.resource, c.side, c.was) == (STORAGE, "limit", None) for c in changes):
        cap = containers_total(pod.containers, STORAGE, "limit")
        problem = f"has no sizeLimit, and the pod is evicted once it holds {cap} on disk in all"
        for volume in unsized:
            remedy = "set a sizeLimit, which is added to that"
            advice = volume_violation(volume, problem, remedy, 0, "advice")
            advice.effect = "warn"
            yield PodWarning.of(advice)


def limit_range_conflicts(
    pod: PodResources, limit_ranges: Sequence[LimitRange]
) -> Iterator[PodWarning]:
    supplied = dict.fromkeys(key for each in pod.containers for key in each.from_limit_range)
    for resource, side in supplied:
        defaults = {
            printable(limit_range.name): amount
            for limit_range in limit_ranges
            if (amount := limit_range.defaults(side).get(resource)) is not None
        }
        if len(set(defaults.values())) > 1:
            yield PodWarning(
                "limit-range-conflict",
                f"LimitRanges {listed(list(defaults))} disagree on the default "
                f"{printable(resource)} {side}, and Kubernetes picks one at random; keep only one",
            )
