"""Gives each workload its risks, once all its pods and their use are known."""

from collections import Counter
from collections.abc import Iterable, Iterator
from math import inf

from msgspec.structs import replace

from webhook.kube.quantity import Quantity
from webhook.kube.resources import STORAGE
from webhook.text import counted, printable
from webhook.usage.model import Kill
from webhook.usage.need import MAX_FROM_MARK, Need, duration, need_of
from webhook.usage.sizes import POD_STORAGE, Scope, Size, SizeKey, key_of, subject_of
from webhook.workloads.decisions import PodDecisions
from webhook.workloads.quota_risks import quota_risks
from webhook.workloads.report import NamespaceResult
from webhook.workloads.workload import Risk, RiskType, Workload

_RECOMMEND = "size it with `plimsoll recommend`"

Limits = dict[SizeKey, set[float]]
"""Those that some pods have. No limit is `inf`."""
_Unenforced = tuple[SizeKey, str, str, Quantity | None]
"""Where, what a running pod has, what becomes of a new one, and the limit."""


def assess(group: NamespaceResult, *, compares: bool) -> None:
    """`compares` says that a candidate is audited beside the live policy."""
    for workload, risks in _risks(group, live=False):
        workload.risks = sorted(risks, key=lambda each: each.order)
    if not compares:
        return
    for workload, live in _risks(group, live=True):
        known = {(each.type, each.container, each.resource) for each in live}
        for risk in workload.risks:
            risk.is_new = (risk.type, risk.container, risk.resource) not in known


def _risks(group: NamespaceResult, *, live: bool) -> Iterator[tuple[Workload, list[Risk]]]:
    for workload, of_quotas in quota_risks(group.workloads, {}, live=live):
        unenforced = _running_unenforced(workload) if group.is_enforced else ()
        scaling = _autoscaler_risks(workload, live=live)
        yield workload, [*_limit_risks(workload, live=live), *unenforced, *of_quotas, *scaling]


def _limit_risks(workload: Workload, *, live: bool) -> Iterable[Risk]:
    sizes, running = workload.next_sizes(live=live), running_limits(workload)
    ran_under = _limits(workload.finished_with) | running
    by_key = dict(_killed(workload, running, live=live))
    for size in dict.fromkeys(s for s in (*sizes.values(), *workload.running_sizes) if s.is_ours):
        need = need_of(workload.usage, size.key)
        if risk := _against_use(workload, size, need, sizes.get(size.key), ran_under):
            known = by_key.get(size.key, risk)
            by_key[size.key] = min(known, risk, key=lambda each: each.order)
    # A container's storage is a part of the pod's, so the same risk is not given for both.
    in_containers = {r.type for r in by_key.values() if r.container and r.resource == STORAGE}
    if POD_STORAGE in by_key and by_key[POD_STORAGE].type in in_containers:
        del by_key[POD_STORAGE]
    return by_key.values()


def running_limits(workload: Workload) -> Limits:
    return _limits(workload.running_sizes)


def beside_use(size: Size, need: Need, *, is_in_force: bool) -> str:
    """`container "db": memory uses 702Mi, would get 512Mi`."""
    used = "has no reading" if need.peak is None else f"uses {need.peak}"
    gets = "was given" if is_in_force else "would get"
    return f"{subject_of(size.key)}: {size.resource} {used}, {gets} {size.limit}"


def _remedy(workload: Workload, key: SizeKey) -> str:
    if withheld := workload.learned_limit(key).withheld:
        return f"its size is not raised, since {withheld}; see to that, or write a limit"
    return _RECOMMEND


def killed_risk(kill: Kill, workload: Workload) -> Risk:
    need, limit = need_of(workload.usage, kill.key), f"the {kill.resource} limit of {kill.limit}"
    limit += " that Plimsoll set" if kill.limit_is_ours else " in its source or a LimitRange"
    message = f"{subject_of(kill.key)}: {kill.what} in pod {printable(kill.pod)} "
    if kill.is_at_limit:
        message += f"at {limit}; it needs at least {need.amount}; {_remedy(workload, kill.key)}"
    elif kill.reason == "Error":
        message += f"under {limit}; if its log shows a lack of memory, write a higher limit"
    else:
        message += f"under {limit}, on a node that was short of memory; check that node first"
    kind: RiskType = "killed" if kill.limit_is_ours else "killed-at-own-limit"
    return _risk(kind, kill.key, message, kill.limit, need)


def _killed(workload: Workload, running: Limits, *, live: bool) -> Iterator[tuple[SizeKey, Risk]]:
    """Of several kills, the surest at the highest limit comes last."""
    usage = workload.usage
    sizes = [size for each in workload.decisions for size in each.under(live=live).sizes]
    for kill in sorted(usage.kills, key=lambda each: (each.is_at_limit, each.limit or 0)):
        # An evicted pod stays in the cluster long after its workload has been given more. And in
        # a rollout that has stalled, the template and some pods differ.
        given = [s for s in sizes if s.key == kill.key and (kill.limit_is_ours or not s.is_ours)]
        limits = [*map(_limit, given), *(running.get(kill.key, ()) if given else ())]
        # Most failures have nothing to do with memory, unless it used to run well with no limit.
        has_run_unlimited = kill.limit_is_ours and usage[kill.key].unlimited_peak
        is_telling = kill.reason != "Error" or kill.exit_code == 137 or has_run_unlimited
        if kill.limit and is_telling and min(limits, default=inf) <= kill.limit:
            yield kill.key, killed_risk(kill, workload)


def _against_use(
    workload: Workload, size: Size, need: Need, next_size: Size | None, ran_under: Limits
) -> Risk | None:
    """`size` is `next_size`, or else one that only the running pods have."""
    limits, is_next = ran_under.get(size.key, {inf}), size == next_size
    if need.amount is not None and need.amount > _limit(size):
        both = beside_use(size, need, is_in_force=not is_next or limits == {size.limit})
        remedy = (
            "recreate its pods" if _limit(next_size) >= need.amount else _remedy(workload, size.key)
        )
        message = f"{both}; it needs {need.amount} ({need.basis}); {remedy}"
        return _risk("limit-below-use", size.key, message, size.limit, need)
    is_new = is_next and max(limits) > _limit(size)
    if is_new and not need.is_complete:
        both = beside_use(size, need, is_in_force=False)
        partly = f" ({need.basis})" if need.peak is not None else ""
        remedy, wait = _what_is_missing(workload, size, need)
        risk = _risk("unmeasured", size.key, f"{both}{partly}; {remedy}", size.limit, need)
        return replace(risk, wait=wait)
    return None


def _what_is_missing(workload: Workload, size: Size, need: Need) -> tuple[str, int | None]:
    """With the seconds to wait, if that will help."""
    measured, futile = workload.usage[size.key], "so waiting will not help"
    if measured.peak is None and measured.mark > MAX_FROM_MARK:
        known = "only its pod's high-water mark is known, which gives at most 2Gi"
        return f"{known}, {futile}: write a limit, such as {need.peak}", None
    if workload.failing_pod and (measured.unread_pods or need.peak is None):
        pod = printable(workload.failing_pod)
        return f"pod {pod} keeps failing, {futile}: fix it, or write a limit", None
    if need.wait:
        is_partial = measured.is_current and measured.unread_pods
        unread = ", counting from when every pod can be read" if is_partial else ""
        return f"that is too short a time; audit again in {duration(need.wait)}{unread}", need.wait
    evidence = (
        "three days of the audit pod's readings of kubelets"
        if size.resource == STORAGE
        else "a kubelet's high-water mark, three days of readings of every pod"
    )
    return f"it takes {evidence}, or a limit of your own", None


def _autoscaler_risks(workload: Workload, *, live: bool) -> Iterator[Risk]:
    """A request that we add or raise changes when a workload is scaled."""
    for target in workload.autoscalers.targets:
        # Running pods come first, since an injected container counts towards the target too.
        for decisions in reversed(workload.decisions):
            sizes = decisions.under(live=live).sizes
            after = {(s.name, s.resource): s.request for s in sizes if s.scope != "volume"}
            if decisions.unpatched and (effect := target.effect(decisions.unpatched, after)):
                yield Risk("autoscaler", target.container, target.resource, effect)
                break


def _running_unenforced(workload: Workload) -> Iterator[Risk]:
    found: Counter[_Unenforced] = Counter()
    for decisions, pods in workload.running:
        for each in [*_lacking_limits(decisions)] or _breaches(decisions):
            found[each] += pods
    for (key, has, gets, limit), pods in found.items():
        message = (
            f"{subject_of(key)}: {has} in {counted(pods, 'pod')}, where a new pod {gets}; "
            "fix whatever else is listed, then restart it"
        )
        yield _risk("running-unenforced", key, message, limit, Need())


def _lacking_limits(decisions: PodDecisions) -> Iterator[_Unenforced]:
    limited = {each.key for each in decisions.current if each.limit}
    for size in decisions.under(live=True).sizes:
        if size.is_ours and size.key not in limited and size.key != POD_STORAGE:
            yield size.key, f"no {size.resource} limit", f"gets {size.limit}", size.limit


def _breaches(decisions: PodDecisions) -> Iterator[_Unenforced]:
    """What admission would patch or deny, and the running pod still has."""
    live, current = decisions.under(live=True), {each.key: each for each in decisions.current}
    for change in live.changes:
        size = current.get(key := key_of(change))
        if size and (size.request if change.side == "request" else size.limit) == change.was:
            has = f"no {change.label}" if change.was is None else f"{change.label} {change.was}"
            yield key, has, f"gets {'none' if change.value is None else change.value}", size.limit
    # Where an earlier patch of ours has left it other values, the denial is not of this pod.
    running = {(each.key, each.request, each.limit) for each in decisions.current}
    differing = {s.key for s in live.sizes if (s.key, s.request, s.limit) not in running}
    for each in live.violations:
        scope: Scope = "container" if each.container else "pod"
        key = scope, each.container or "", each.resource or ""
        if each.effect == "deny" and each.severity == "policy" and key not in differing:
            yield key, f"{each.rule} is broken", "is denied", None


def _limits(sizes: Iterable[Size]) -> Limits:
    limits: Limits = {}
    for size in sizes:
        limits.setdefault(size.key, set()).add(_limit(size))
    return limits


def _limit(size: Size | None) -> float:
    return size.limit if size and size.limit else inf


def _risk(kind: RiskType, key: SizeKey, message: str, limit: Quantity | None, need: Need) -> Risk:
    scope, name, resource = key
    container = name if scope == "container" else None
    return Risk(kind, container, resource, message, limit, need.peak, need.amount)
