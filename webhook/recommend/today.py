"""What a workload gets today, and which of the limits that Plimsoll supplies could not be told."""

import time
from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from webhook.cluster.inventory.base import LEARNED_SIZES, LIMIT_RANGE, LIVE_POLICY, StoreCopy
from webhook.kube.quantity import Quantity
from webhook.kube.resources import CPU
from webhook.usage.model import DAY
from webhook.usage.sizes import Size, SizeKey, Sizes
from webhook.workloads.report import AuditReport, NamespaceResult
from webhook.workloads.workload import Workload

_DEFAULTS = {LIVE_POLICY, LIMIT_RANGE.resource}


class Today(Struct, frozen=True, gc=False):
    workload: Workload
    largest_node: Mapping[str, int] = {}
    supplied: Sizes = ()
    """What its next pod gets, whether or not one runs now."""
    unknown: dict[SizeKey, str] = {}
    """Why a limit may be higher than that. Writing it might take a learned size away."""


def why_sizes_are_unread(audited: AuditReport, group: NamespaceResult) -> str | None:
    store = group.store
    if LEARNED_SIZES in audited.refused:
        return "permission was refused"
    # The audit pod rewrites a store on each day that its namespace has pods.
    newest = max((each.last_pod_day for each in store.workloads.values()), default=0)
    if isinstance(store, StoreCopy) and newest < time.time() // DAY - 1:
        return "permission was refused, and the namespace has no recent copy"
    is_installed = audited.home or any(any(_given(each)) for each in group.workloads)
    if audited.from_files and is_installed and not store.workloads:
        return "the input holds no learned sizes for its namespace"
    return None


def today_of(
    workload: Workload, audited: AuditReport, group: NamespaceResult, unread: str | None
) -> Today:
    """`unread` is from `why_sizes_are_unread`."""
    sizes = {s for each in workload.decisions for s in each.under(live=True).sizes if s.is_ours}
    if group.store.damaged and not workload.learned:
        unread = "the stored sizes are damaged"
    unknown = {}
    for size in [each for each in sizes if each.scope == "container" and each.resource != CPU]:
        given = max((s.limit or 0 for s in _given(workload) if s.key == size.key), default=0)
        why = unread
        learned = workload.learned_limit(size.key)
        stored = max(learned.size, learned.default)
        if stored and not audited.live_digest:  # Its bounds may be above those assumed.
            sizes.add(replace(size, limit=Quantity.of(stored * 1000, "binary")))
        if not (stored or given or workload.running) and audited.refused & _DEFAULTS:
            why = why or "no pod shows its default, and permission to read that was refused"
        if given > max(each.limit or 0 for each in sizes if each.key == size.key):
            why = why or f"a pod was given {given}, which is more than was found"
        if why:
            unknown[size.key] = f"what was learned of it was not read ({why})"
    return Today(workload, audited.largest_node, tuple(sizes), unknown)


def _given(workload: Workload) -> Iterator[Size]:
    """The supplied limits of its running pods, and of the last that finished."""
    running = (size for decisions, _ in workload.running for size in decisions.current)
    return (size for size in (*running, *workload.finished_with) if size.is_ours)
