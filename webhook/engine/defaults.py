"""Filling in what is missing. A default bends to the author's values and to every bound."""

from msgspec.structs import replace

from webhook.engine.draft import Draft
from webhook.engine.findings import POD_WIDE, Change
from webhook.kube.quantity import Quantity
from webhook.kube.resources import COMPUTE, MEMORY, can_overcommit, is_huge_pages
from webhook.kube.sizes import Scratch, SizedPod, Sizes
from webhook.kube.totals import containers_total
from webhook.policy.document import Bounds
from webhook.policy.settings import Wants
from webhook.text import quoted


def volume_subject(volume: Scratch) -> str:
    return f"volume {quoted(volume.written.name)}"


def fill_size_limits(draft: Draft) -> None:
    settings = draft.settings[POD_WIDE]
    default = _default(settings.size_limit)
    for volume in draft.pod.scratch if default else ():
        if volume.size_limit is None and volume.unreadable is None and volume.counts_as:
            volume.size_limit = default
            draft.changes[volume.path, None, None] = Change(
                "empty-dir", POD_WIDE, volume_subject(volume), volume.path, volume.written.name,
                None, None, None, default, settings.mode,
            )  # fmt: skip


def fill_defaults(draft: Draft, position: int, sizes: Sizes) -> None:
    totals = draft.settings[POD_WIDE].pod
    for resource, wants in draft.wants[position].items():
        if resource in sizes.limits or (sizes.unreadable and sizes.garbles(resource)):
            continue
        if is_huge_pages(resource) and not any(map(sizes.sets, COMPUTE)):
            continue  # The API server takes huge pages only beside CPU or memory.
        request = sizes.requests.get(resource)
        if request is None:
            room = _scratch_room(draft.pod, position, resource) if draft.pod.scratch else 0
            request, limit = bare_defaults(resource, wants, totals.get(resource), room)
            if request is not None:
                draft.write(position, sizes, resource, "request", request, "required")
        else:
            wants = _narrowed(resource, wants, totals.get(resource))
            if sizes.role == "pod":
                limit = _budget_limit(draft, sizes, resource, wants, request)
            else:
                limit = _limit_over(request, wants, draft, position)
        if limit is not None:
            draft.write(position, sizes, resource, "limit", limit, "required")


def bare_defaults(
    resource: str, wants: Wants, total: Wants | None, room: int
) -> tuple[Quantity | None, Quantity | None]:
    """The request and limit of a container that set neither. `room` is for its emptyDirs."""
    wants = _narrowed(resource, wants, total)
    request, limit = _default(wants.request), _default(wants.limit)
    if wants.equal:
        amount = limit or request
        if amount is None or "forbidden" in (wants.request.presence, wants.limit.presence):
            return None, None
        amount = _within(_within(_plus(amount, room), wants.request), wants.limit)
        return amount, amount
    if limit is None:
        return request and _lowered(request, wants.limit.max), None

    limit = _within(_raised(_plus(limit, room), wants.request.min), wants.limit)
    # With no default request, Kubernetes would copy the limit.
    request = _lowered(limit if request is None else request, limit)
    if wants.max_ratio:
        request = _raised(request, limit.share(wants.max_ratio))
    request = _lowered(_lowered(request, wants.request.max), limit)
    return request, _under_ratio(limit, request, wants)


def _limit_over(request: Quantity, wants: Wants, draft: Draft, position: int) -> Quantity | None:
    """The limit of a container that set only a request."""
    if wants.limit.presence == "forbidden":
        return None
    if wants.equal and request:
        limit = request
    elif default := _default(wants.limit):
        limit = _under_ratio(_raised(default, request), request, wants)
    else:
        return None
    passes_maximum = wants.limit.max is not None and limit > wants.limit.max
    return None if passes_maximum and not draft.settings[position].waiver_of("maximum") else limit


def _budget_limit(
    draft: Draft, budget: Sizes, resource: str, wants: Wants, request: Quantity
) -> Quantity | None:
    if draft.limit_of(budget, resource) is not None:
        return None
    containers = draft.pod.containers
    if resource == MEMORY and not all(container.requests.get(resource) for container in containers):
        # Kubernetes may have made this request from the others' total, with no room for the rest.
        spare = request - (containers_total(containers, resource, "request") or 0)
        if spare <= 0:
            return None
    limit = _limit_over(request, wants, draft, POD_WIDE)
    # The API server refuses a pod-level limit below any container's.
    for container in containers:
        limit = limit and _raised(limit, container.limits.get(resource))
    return limit


def _scratch_room(pod: SizedPod, position: int, resource: str) -> int:
    """The size limits of the emptyDirs that this container is the first to mount.

    An ordinary init container runs alone and its limit is not added to the others', so the first
    of those to mount a volume gets the room as well as the first that keeps running.
    """
    room = 0
    for volume in pod.scratch:
        if volume.counts_as == resource and volume.size_limit:
            runs_alone = pod.containers[position].role == "init"
            peers = (
                p
                for p in volume.written.mounted_by
                if (pod.containers[p].role == "init") == runs_alone
            )
            if next(peers, None) == position:
                room += volume.size_limit
    return room


def _narrowed(resource: str, wants: Wants, total: Wants | None) -> Wants:
    """With what Kubernetes demands of this resource, and under the whole pod's maxima."""
    if not can_overcommit(resource):
        wants = replace(wants, equal=True)
    if total is None:
        return wants
    return replace(
        wants,
        request=_capped(wants.request, total.request.max),
        limit=_capped(wants.limit, total.limit.max),
    )


def _capped(bounds: Bounds, most: Quantity | None) -> Bounds:
    return bounds if most is None else replace(bounds, max=_lowered(most, bounds.max))


def _under_ratio(limit: Quantity, request: Quantity, wants: Wants) -> Quantity:
    if not (wants.max_ratio and request):
        return limit
    if limit * 1000 <= request * wants.max_ratio:
        return limit
    return _raised(request.times(wants.max_ratio), wants.limit.min)


def _default(bounds: Bounds) -> Quantity | None:
    if bounds.default is None or bounds.presence == "forbidden":
        return None
    return _within(bounds.default, bounds)


def _plus(amount: Quantity, more: int) -> Quantity:
    return Quantity.of(amount + more, amount.notation) if more else amount


def _within(amount: Quantity, bounds: Bounds) -> Quantity:
    return _lowered(_raised(amount, bounds.min), bounds.max)


def _raised(amount: Quantity, least: Quantity | None) -> Quantity:
    return least if least is not None and least > amount else amount


def _lowered(amount: Quantity, most: Quantity | None) -> Quantity:
    return most if most is not None and most < amount else amount
