"""The risks that come of a workload's limits: every type but `quota`."""

from collections import Counter
from collections.abc import Iterator
from math import inf

from webhook.audit.results import WorkloadResult
from webhook.audit.risk import Risk, RiskType
from webhook.audit.sizes import POD_STORAGE, Size, SizeKey, subject_of
from webhook.audit.use import Use, next_sizes, use_of
from webhook.kube.quantity import Quantity
from webhook.kube.resources import STORAGE
from webhook.text import counted, printable

_RECOMMEND = "size it with `plimsoll recommend`"


def limit_risks(result: WorkloadResult, *, live: bool, is_enforced: bool) -> list[Risk]:
    """`is_enforced` says that Plimsoll is installed, and the namespace is not in the baseline."""
    sizes = next_sizes(result, live=live)
    by_key = dict(_killed(result, sizes))
    for size in [*sizes.values(), *_our_running_limits(result)]:
        if size.is_ours and (risk := _against_use(result, size, sizes)):
            known = by_key.get(size.key)
            by_key[size.key] = min(known, risk, key=lambda each: each.order) if known else risk
    # A container's storage is a part of the pod's, so the same risk is not given for both.
    in_containers = {r.type for r in by_key.values() if r.container and r.resource == STORAGE}
    if POD_STORAGE in by_key and by_key[POD_STORAGE].type in in_containers:
        del by_key[POD_STORAGE]
    return [*by_key.values(), *(_running_unenforced(result) if is_enforced else ())]


def beside_use(size: Size, use: Use, verb: str = "would get") -> str:
    """`container "db": memory uses 702Mi, would get 512Mi`."""
    used = "has no reading" if use.peak is None else f"uses {use.peak}"
    return f"{subject_of(size.key)}: {size.resource} {used}, {verb} {size.limit}"


def verb_for(result: WorkloadResult, size: Size) -> str:
    """Whether the limit is in force already."""
    limits = _running_limits(result, size.key)
    return "was given" if limits and set(limits) == {size.limit} else "would get"


def _killed(result: WorkloadResult, sizes: dict[SizeKey, Size]) -> Iterator[tuple[SizeKey, Risk]]:
    for kill in sorted(result.usage.kills, key=lambda each: each.limit or 0):
        if not kill.limit_is_ours or kill.limit is None:
            continue
        key = kill.scope, "" if kill.scope == "pod" else kill.name, kill.resource
        # An evicted pod stays in the cluster long after its workload has been given more.
        limits = _running_limits(result, key)
        limits += [sizes[key].limit or inf] if key in sizes else []
        if min(limits, default=inf) <= kill.limit:
            use = use_of(result.usage, key)
            what = "OOMKilled" if kill.reason == "OOMKilled" else "evicted"
            message = (
                f"{subject_of(key)}: {what} in pod {printable(kill.pod)} at the {kill.resource} "
                f"limit of {kill.limit} that Plimsoll set; it needs at least {use.need}; "
                f"{_RECOMMEND}"
            )
            yield key, _risk("killed", key, message, kill.limit, use)


def _against_use(result: WorkloadResult, size: Size, sizes: dict[SizeKey, Size]) -> Risk | None:
    use, limit = use_of(result.usage, size.key), size.limit or 0
    is_next = sizes.get(size.key) == size
    verb = verb_for(result, size) if is_next else "was given"
    if use.need is not None and use.need > limit:
        next_limit = (size.key in sizes and sizes[size.key].limit) or inf
        remedy = "recreate its pods" if next_limit >= use.need else _RECOMMEND
        message = f"{beside_use(size, use, verb)}; it needs {use.need} ({use.basis}); {remedy}"
        return _risk("limit-below-use", size.key, message, size.limit, use)
    if is_next and not use.is_complete and _is_new(result, size):
        partly = f" ({use.basis})" if use.peak is not None else ""
        message = f"{beside_use(size, use, verb)}{partly}; check that it stays below that"
        return _risk("unmeasured", size.key, message, size.limit, use)
    return None


def _is_new(result: WorkloadResult, size: Size) -> bool:
    """Whether its pods have yet to run under so low a limit."""
    limits = _running_limits(result, size.key) or [
        each.limit or inf for each in result.finished_with if each.key == size.key
    ]
    return max(limits, default=inf) > (size.limit or 0)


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
            f"a new pod gets {size.limit}; deal with any other risk, then restart the workload"
        )
        yield _risk("running-unenforced", size.key, message, size.limit, Use())


def _our_running_limits(result: WorkloadResult) -> list[Size]:
    return [size for each, _ in result.running for size in each.current if size.is_ours]


def _running_limits(result: WorkloadResult, key: SizeKey) -> list[float]:
    return [s.limit or inf for each, _ in result.running for s in each.current if s.key == key]


def _risk(kind: RiskType, key: SizeKey, message: str, limit: Quantity | None, use: Use) -> Risk:
    scope, name, resource = key
    container = name if scope == "container" else None
    return Risk(kind, container, resource, message, limit, use.peak, use.need)
