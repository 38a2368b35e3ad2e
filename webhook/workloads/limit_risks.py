"""The risks that come of a workload's limits: every type but `quota`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from math import inf

from webhook.kube.quantity import Quantity
from webhook.kube.resources import STORAGE
from webhook.text import counted, printable
from webhook.usage.model import Kill, WorkloadUsage
from webhook.workloads.results import WorkloadResult
from webhook.workloads.risk import Risk, RiskType
from webhook.workloads.sizes import POD_STORAGE, Size, SizeKey, subject_of
from webhook.workloads.use import Use, next_sizes, use_of

_RECOMMEND = "size it with `plimsoll recommend`"
_AUDIT_LATER = "audit again once it has run for a few minutes, or write its limit"
_CHECK_BY_HAND = "check that it stays below that, then write its limit"

Limits = dict[SizeKey, set[float]]
"""Those that some pods have. No limit is `inf`."""


def limit_risks(result: WorkloadResult, *, live: bool, is_enforced: bool) -> list[Risk]:
    """`is_enforced` says that Plimsoll is installed, and the namespace is not in the baseline."""
    sizes, running = next_sizes(result, live=live), running_limits(result)
    ran_under = _limits(result.finished_with) | running
    by_key = dict(_killed(result.usage, sizes, running))
    current = (size for decisions, _ in result.running for size in decisions.current)
    for size in dict.fromkeys(each for each in (*sizes.values(), *current) if each.is_ours):
        use = use_of(result.usage, size.key)
        if risk := _against_use(size, use, sizes.get(size.key), ran_under):
            known = by_key.get(size.key, risk)
            by_key[size.key] = min(known, risk, key=lambda each: each.order)
    # A container's storage is a part of the pod's, so the same risk is not given for both.
    in_containers = {r.type for r in by_key.values() if r.container and r.resource == STORAGE}
    if POD_STORAGE in by_key and by_key[POD_STORAGE].type in in_containers:
        del by_key[POD_STORAGE]
    return [*by_key.values(), *(_running_unenforced(result) if is_enforced else ())]


def running_limits(result: WorkloadResult) -> Limits:
    return _limits(size for decisions, _ in result.running for size in decisions.current)


def beside_use(size: Size, use: Use, *, is_in_force: bool) -> str:
    """`container "db": memory uses 702Mi, would get 512Mi`."""
    used = "has no reading" if use.peak is None else f"uses {use.peak}"
    gets = "was given" if is_in_force else "would get"
    return f"{subject_of(size.key)}: {size.resource} {used}, {gets} {size.limit}"


def killed_risk(kill: Kill, usage: WorkloadUsage) -> Risk:
    """For a kill at a limit that is ours."""
    key = _key_of(kill)
    use = use_of(usage, key)
    what = "OOMKilled" if kill.reason == "OOMKilled" else "evicted"
    message = (
        f"{subject_of(key)}: {what} in pod {printable(kill.pod)} at the {kill.resource} limit of "
        f"{kill.limit} that Plimsoll set; it needs at least {use.need}; {_RECOMMEND}"
    )
    return _risk("killed", key, message, kill.limit, use)


def is_killed_at_own_limit(result: WorkloadResult) -> bool:
    """At a limit from its author or a LimitRange, which it still has. That is no risk of ours."""
    if not result.usage.kills:
        return False
    sizes = next_sizes(result, live=False)
    for kill in result.usage.kills:
        size = sizes.get(_key_of(kill))
        if size and not size.is_ours and kill.limit and _limit(size) <= kill.limit:
            return True
    return False


def _killed(
    usage: WorkloadUsage, sizes: dict[SizeKey, Size], running: Limits
) -> Iterator[tuple[SizeKey, Risk]]:
    for kill in sorted(usage.kills, key=lambda each: each.limit or 0):
        key = _key_of(kill)
        # An evicted pod stays in the cluster long after its workload has been given more.
        lowest_limit = min([_limit(sizes.get(key)), *running.get(key, ())])
        if kill.limit_is_ours and kill.limit and lowest_limit <= kill.limit:
            yield key, killed_risk(kill, usage)


def _key_of(kill: Kill) -> SizeKey:
    return kill.scope, "" if kill.scope == "pod" else kill.name, kill.resource


def _against_use(size: Size, use: Use, next_size: Size | None, ran_under: Limits) -> Risk | None:
    """`size` is `next_size`, or else one that only the running pods have."""
    limits, is_next = ran_under.get(size.key, {inf}), size == next_size
    if use.need is not None and use.need > _limit(size):
        both = beside_use(size, use, is_in_force=not is_next or limits == {size.limit})
        remedy = "recreate its pods" if _limit(next_size) >= use.need else _RECOMMEND
        message = f"{both}; it needs {use.need} ({use.basis}); {remedy}"
        return _risk("limit-below-use", size.key, message, size.limit, use)
    is_new = is_next and max(limits) > _limit(size)
    if is_new and not use.is_complete:
        both = beside_use(size, use, is_in_force=False)
        partly = f" ({use.basis})" if use.peak is not None else ""
        remedy = _AUDIT_LATER if use.only_at_start else _CHECK_BY_HAND
        message = f"{both}{partly}; {remedy}"
        return _risk("unmeasured", size.key, message, size.limit, use)
    return None


def _running_unenforced(result: WorkloadResult) -> Iterator[Risk]:
    lacking: Counter[Size] = Counter()
    for decisions, pods in result.running:
        limited = {each.key for each in decisions.current if each.limit}
        for size in decisions.forecast_for(live=True).sizes:
            if size.is_ours and size.key not in limited and size.key != POD_STORAGE:
                lacking[size] += pods
    for size, pods in lacking.items():
        message = (
            f"{subject_of(size.key)}: no {size.resource} limit in {counted(pods, 'pod')}, where "
            f"a new pod gets {size.limit}; fix whatever else is listed, then restart it"
        )
        yield _risk("running-unenforced", size.key, message, size.limit, Use())


def _limits(sizes: Iterable[Size]) -> Limits:
    limits: Limits = {}
    for size in sizes:
        limits.setdefault(size.key, set()).add(_limit(size))
    return limits


def _limit(size: Size | None) -> float:
    return size.limit if size and size.limit else inf


def _risk(kind: RiskType, key: SizeKey, message: str, limit: Quantity | None, use: Use) -> Risk:
    scope, name, resource = key
    container = name if scope == "container" else None
    return Risk(kind, container, resource, message, limit, use.peak, use.need)
