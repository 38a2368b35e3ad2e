"""The pod that a written or incoming one will become: Kubernetes' defaults, then our patch."""

from webhook.engine.defaults import fill_defaults, fill_size_limits
from webhook.engine.draft import Draft
from webhook.engine.findings import POD_WIDE
from webhook.engine.fixes import raise_values, remove_limits
from webhook.engine.stage import Stage
from webhook.engine.wants import settle_wants
from webhook.kube.defaulting import apply_defaults, recall_limit_ranges
from webhook.kube.limit_range import LimitRange
from webhook.kube.outline import Outline
from webhook.kube.sizes import read_sizes
from webhook.policy.document import Patching
from webhook.policy.settings import Settings


def project(
    pod: Outline,
    settings: tuple[Settings, ...],
    limit_ranges: tuple[LimitRange, ...],
    stage: Stage,
    *,
    as_if_enforced: bool,
) -> Draft:
    """With `as_if_enforced`, it includes the patches that `warn` and `audit` hold back."""
    draft = Draft(read_sizes(pod), settings, limit_ranges, stage, [])
    if pod.limit_ranger_note:
        recall_limit_ranges(draft.pod, pod.limit_ranger_note, limit_ranges)
    if stage is Stage.VALIDATING:
        draft.limit_ranges = ()  # The API server has applied them, and knows them better.
    patching = [_patching(each, stage, as_if_enforced) for each in settings]

    _round(draft, patching)
    if draft.changes and (draft.limit_ranges or draft.pod.budget):
        # After a patch the API server fills in its defaults again, so patch for those too.
        _round(draft, patching)
        apply_defaults(draft.pod)
        settle_wants(draft)
    return draft


def _patching(settings: Settings, stage: Stage, as_if_enforced: bool) -> Patching:
    if settings.left_alone:
        return "none"
    if settings.mode == "enforce":
        return "none" if stage is Stage.VALIDATING else settings.patch
    return settings.patch if as_if_enforced else "none"


def _round(draft: Draft, patching: list[Patching]) -> None:
    apply_defaults(draft.pod, draft.limit_ranges)
    settle_wants(draft)
    if patching.count("none") == len(patching):
        return
    patched = [each for each in draft.stanzas() if patching[each[0]] != "none"]
    fixed = [each for each in patched if patching[each[0]] == "fix"] if "fix" in patching else []
    for position, sizes in fixed:
        remove_limits(draft, position, sizes)
        raise_values(draft, position, sizes)
    if fixed:
        settle_wants(draft)
    if draft.pod.scratch and patching[POD_WIDE] != "none":
        fill_size_limits(draft)
    for position, sizes in patched:
        fill_defaults(draft, position, sizes)
    for position, sizes in fixed:
        raise_values(draft, position, sizes)  # A request of 0 may now have a limit to rise to.
