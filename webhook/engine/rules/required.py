from collections.abc import Iterator
from math import inf

from webhook.engine.draft import subject_of
from webhook.engine.findings import POD_WIDE, Violation
from webhook.engine.rules.maximum import leaves_no_limit
from webhook.engine.rules.rule import Case, Rule, Slot, zero_limit
from webhook.kube.resources import STANDARD, STORAGE, Side


def check(case: Case) -> Iterator[Violation]:
    for slot in case.slots:
        if slot.request is None and slot.wants.request.presence == "required":
            yield _missing(slot, "request")
        if not slot.limit and slot.wants.limit.presence == "required":
            if slot.limit is None:
                if not leaves_no_limit(slot) or case.draft.settings[slot.position].waiver_of(
                    "maximum"
                ):
                    yield _missing(slot, "limit")
            elif slot.resource in STANDARD:
                problem, remedy = zero_limit(slot.resource), "set it to the most that may be used"
                yield slot.breaks("required", "limit", problem, remedy, inf)
    if uncapped := case.draft.uncapped_by:
        problem = f"no default {STORAGE} limit is set, as it would cap {subject_of(uncapped)} too"
        remedy = "give that one a limit of its own"
        yield Violation(
            "required", POD_WIDE, "pod", uncapped.path, problem, remedy,
            resource=STORAGE, weight="advice",
        )  # fmt: skip


def _missing(slot: Slot, side: Side) -> Violation:
    remedy = f"set resources.{side}s.{slot.resource}"
    return slot.breaks("required", side, f"{side} is not set", remedy, inf)


RULE = Rule(
    "required",
    check,
    broken_when="A value with `presence: required` is missing and no default fills it, or a "
    "required limit is 0.",
    why="Without a request, the scheduler packs a container onto a full node. Without a limit, "
    "one container can use up the node's memory or disk and have its neighbours evicted. A CPU or "
    "memory limit of 0 is no limit, and a storage limit of 0 evicts the pod at its first write.",
    broken="""\
containers:
  - name: app
    resources:
      limits: {ephemeral-storage: 0}
""",
    corrected="""\
containers:
  - name: app
    resources:
      limits: {ephemeral-storage: 2Gi}
""",
)
