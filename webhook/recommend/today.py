"""What a workload gets today, and which of the limits that Plimsoll supplies could not be told."""

import time
from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from webhook.cluster.inventory.base import LEARNED_SIZES, LIMIT_RANGE, LIVE_POLICY, StoreCopy
from webhook.kube.quantity import Quantity
from webhook.kube.resources import CPU
from webhook.usage.model import DAY
from webhook.usage.sizes import Size, SizeKey, Sizes, key_of
from webhook.workloads.report import AuditReport, NamespaceResult
from webhook.workloads.workload import Workload

_DEFAULTS = {LIVE_POLICY, LIMIT_RANGE.resource}
_UNSEEN = "no pod shows its default, and permission to read that was refused"


class Today(Struct, frozen=True, gc=False):
    workload: Workload
    largest_node: Mapping[str, int] = {}
    supplied: Sizes = ()
    """What its next pod gets, whether or not one runs now."""
    unknown: dict[SizeKey, str] = {}
    """Why it may get more than that, so that writing a value might take something away."""


def why_sizes_are_unread(audited: AuditReport, group: NamespaceResult) -> str | None:
    store = group.store
    if LEARNED_SIZES in audited.refused:
        return "permission was refused"
    if not (audited.home or store.workloads or any(any(_given(w)) for w in group.workloads)):
        return None  # Nothing shows that Plimsoll is installed.
    # The audit pod rewrites a store on each day that its namespace has pods.
    newest = max((each.last_pod_day for each in store.workloads.values()), default=0)
    if isinstance(store, StoreCopy) and newest < time.time() // DAY - 1:
        return "permission was refused, and the namespace has no recent copy"
    return "the input holds no learned sizes" if audited.lacks_sizes else None


def today_of(
    workload: Workload, audited: AuditReport, group: NamespaceResult, unread: str | None
) -> Today:
    """`unread` is from `why_sizes_are_unread`."""
    live = [each.under(live=True) for each in workload.decisions]
    sizes = {size for each in live for size in each.sizes if size.is_ours}
    if group.store.damaged and not workload.learned:
        unread = "the stored sizes are damaged"
    if audited.live_digest and all(p.patch != "controllers" for s in live for p in s.policies):
        unread = None  # No size is supplied under this policy.
    lacks_defaults = audited.refused & _DEFAULTS
    may_be_behind = lacks_defaults or audited.from_files or isinstance(group.store, StoreCopy)
    unknown = {}
    for size in [each for each in sizes if each.scope == "container" and each.resource != CPU]:
        given = max((s.limit or 0 for s in _given(workload) if s.key == size.key), default=0)
        why = unread
        learned = workload.learned_limit(size.key)
        stored = max(learned.size, learned.default)
        if stored and not audited.live_digest:  # Its bounds may be above those assumed.
            sizes.add(replace(size, limit=Quantity.of(stored * 1000, "binary")))
        if lacks_defaults and not (stored or given or workload.running):
            why = why or _UNSEEN
        if may_be_behind and given > max(s.limit or 0 for s in sizes if s.key == size.key):
            why = why or f"a pod was given {given}, which is more than was found"
        if why:
            unknown[size.key] = f"what was learned of it was not read ({why})"
    if lacks_defaults and not workload.running:
        sizes.update(each for each in workload.finished_with if each.resource == CPU)
        added = (key_of(c) for each in live for c in each.changes if c.resource == CPU)
        unknown |= {} if workload.finished_with else dict.fromkeys(added, _UNSEEN)
    return Today(workload, audited.largest_node, tuple(sizes), unknown)


def _given(workload: Workload) -> Iterator[Size]:
    """The supplied limits of its running pods, and of the last that finished."""
    return (size for size in (*workload.running_sizes, *workload.finished_with) if size.is_ours)
