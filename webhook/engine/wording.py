"""The words of denials and warnings, which are the same in every interface."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from webhook.engine.draft import Draft
from webhook.engine.findings import Change, Violation
from webhook.engine.rules.empty_dir import finding
from webhook.kube.defaulting import defaults_on
from webhook.kube.namespace import enforce_command
from webhook.kube.resources import STORAGE
from webhook.kube.totals import containers_total
from webhook.text import FieldPath, counted, dotted, listed, printable

_MOST_IN_A_DENIAL = 200
_dotted = lru_cache(maxsize=256)(dotted)


def denial(violations: Sequence[Violation], prefix: FieldPath) -> str:
    """One line for each violation. `prefix` leads from the object to its template."""
    lines = [
        f"{violation} at {_dotted(prefix + violation.path)}"
        for violation in violations[:_MOST_IN_A_DENIAL]
    ]
    if len(violations) == 1:
        return lines[0]
    if len(violations) > _MOST_IN_A_DENIAL:
        lines.append(f"and {len(violations) - _MOST_IN_A_DENIAL:,} more")
    return "\n- ".join([f"{counted(len(violations), 'violation')} of the resource policy:", *lines])


def violation_warning(violation: Violation) -> str:
    return f"{violation.excuse}: {violation}" if violation.excuse else str(violation)


def baseline_warning(namespace: str) -> str:
    command = enforce_command(printable(namespace))
    return f"this namespace is in the baseline, which only warns; to enforce: {command}"


def change_warnings(changes: Iterable[Change], *, applied: bool) -> Iterator[str]:
    """A line for each container. An added request hurts no pod: it is told only if held back."""
    by_subject: dict[str, tuple[list[str], list[str]]] = {}
    for change in changes:
        added, rewritten = by_subject.setdefault(change.subject, ([], []))
        if change.value is None:
            rewritten.append(f"{change.what} {change.was} removed")
        elif change.was is not None:
            rewritten.append(f"{change.what} raised from {change.was} to {change.value}")
        elif change.side != "request" or not applied:
            added.append(f"{change.what} {change.value}")
    gets, has = ("gets", "has") if applied else ("would get", "would have")
    for subject, (added, rewritten) in by_subject.items():
        if added:
            own = "your own" if len(added) > 1 else "one of your own"
            yield f"{subject} {gets} {listed(added)} by default; set {own} if it needs more"
        if rewritten:
            yield f"{subject} {has} its {listed(rewritten)}"


def describe_changes(changes: Iterable[Change]) -> str:
    """For annotations and logs: `app: requests.cpu=100m, limits.memory=1Gi (was 512Mi)`."""
    by_name: dict[str, list[str]] = {}
    for change in changes:
        value = " removed" if change.value is None else f"={change.value}"
        was = "" if change.was is None else f" (was {change.was})"
        by_name.setdefault(change.name, []).append(f"{change.field}{value}{was}")
    return "; ".join([f"{name or 'pod'}: {', '.join(items)}" for name, items in by_name.items()])


def patch_advice(draft: Draft) -> Iterator[Violation]:
    """What the author may not expect of the defaults."""
    pod = draft.pod
    unsized = [
        v for v in pod.scratch if v.counts_as == STORAGE and not (v.size_limit or v.unreadable)
    ]
    if unsized and any(
        (change.resource, change.side, change.was) == (STORAGE, "limit", None)
        for change in draft.changes.values()
    ):
        cap = containers_total(pod.containers, STORAGE, "limit")
        problem = f"has no sizeLimit, and the pod is evicted once it holds {cap} on disk in all"
        for volume in unsized:
            yield finding(volume, problem, "set a sizeLimit, which is added to that", 0, "advice")


def rival_limit_ranges(draft: Draft) -> Iterator[str]:
    borrowed = dict.fromkeys(key for sizes in draft.pod.containers for key in sizes.borrowed)
    for resource, side in borrowed:
        offers = {
            printable(limit_range.name): amount
            for limit_range in draft.limit_ranges
            if (amount := defaults_on(limit_range, side).get(resource)) is not None
        }
        if len(set(offers.values())) > 1:
            yield (
                f"LimitRanges {listed(list(offers))} disagree on the default "
                f"{printable(resource)} {side}, and Kubernetes picks one at random; keep only one"
            )
