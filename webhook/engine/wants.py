"""What is asked of each stanza, where that depends on the rest of the pod."""

from msgspec.structs import replace

from webhook.engine.draft import Draft
from webhook.engine.findings import POD_WIDE
from webhook.kube.resources import COMPUTE, STORAGE
from webhook.kube.sizes import SizedPod, Sizes
from webhook.policy.document import Bounds
from webhook.policy.settings import MODES, NOTHING, Settings, Wants


def settle_wants(draft: Draft) -> None:
    draft.wants = [settings.containers for settings in draft.settings]
    draft.wants[POD_WIDE] = {}
    if draft.pod.budget is not None:
        _move_to_budget(draft)
    _withhold_storage_caps(draft)


def _move_to_budget(draft: Draft) -> None:
    """A resource that the pod level sets is judged there. Containers keep only their bounds."""
    for resource in filter(draft.pod.budgets, COMPUTE):
        for position, wants in enumerate(draft.wants[:POD_WIDE]):
            if own := wants.get(resource):
                bounds_only = Wants(_unrequired(own.request), _unrequired(own.limit))
                draft.wants[position] = wants | {resource: bounds_only}
        if shared := draft.settings[POD_WIDE].containers.get(resource):
            draft.wants[POD_WIDE][resource] = _of_budget(draft.pod, resource, shared)


def _of_budget(pod: SizedPod, resource: str, wants: Wants) -> Wants:
    """One container's maximum binds the budget only while some container could use all of it."""
    if not all(container.limits.get(resource) for container in pod.containers):
        return wants
    request, limit = replace(wants.request, max=None), replace(wants.limit, max=None)
    return replace(wants, request=request, limit=limit)


def _unrequired(bounds: Bounds) -> Bounds:
    presence = bounds.presence if bounds.presence == "forbidden" else None
    return replace(bounds, presence=presence, default=None)


def _withhold_storage_caps(draft: Draft) -> None:
    """One container's storage limit caps the whole pod, so it is all of them or none."""
    draft.uncapped_by = None
    lacking = [
        (position, container)
        for position, container in enumerate(draft.pod.containers)
        if STORAGE not in container.limits
    ]
    if not lacking or len({id(draft.settings[position]) for position, _ in lacking}) == 1:
        # Alike in their settings and mode, they all get the default or all go without.
        return
    strictest = max((draft.settings[position].mode for position, _ in lacking), key=MODES.index)
    uncapped = [c for p, c in lacking if not _will_be_capped(c, draft.settings[p], strictest)]
    for position, container in lacking if uncapped else ():
        if _gets_default(container, draft.settings[position]):
            wants = draft.wants[position][STORAGE]
            relaxed = replace(wants, limit=_unrequired(wants.limit), equal=False)
            draft.wants[position] = draft.wants[position] | {STORAGE: relaxed}
            if container not in uncapped:
                draft.uncapped_by = uncapped[0]


def _gets_default(container: Sizes, settings: Settings) -> bool:
    wants = settings.containers.get(STORAGE, NOTHING)
    copied = wants.equal and bool(container.requests.get(STORAGE) or wants.request.default)
    return (
        (copied or (wants.limit.default is not None and wants.limit.presence != "forbidden"))
        and settings.patch != "none"
        and not settings.left_alone
    )


def _will_be_capped(container: Sizes, settings: Settings, strictest: str) -> bool:
    demanded = settings.containers.get(STORAGE, NOTHING).needs_limit and not settings.waiver_of(
        "required"
    )
    return settings.mode == strictest and (demanded or _gets_default(container, settings))
