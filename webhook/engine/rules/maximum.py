from collections.abc import Iterator
from math import inf

from webhook.engine.draft import subject_of
from webhook.engine.findings import Violation
from webhook.engine.rules.rule import Case, Rule, Slot, zero_limit
from webhook.kube.quantity import Quantity
from webhook.kube.resources import COMPUTE, STANDARD, STORAGE, Side
from webhook.kube.totals import without_limit


def check(case: Case) -> Iterator[Violation]:
    for slot in (*case.slots, *case.totals):
        most = slot.wants.request.max
        if most is not None and slot.request is not None and slot.request > most:
            yield _above(slot, "request", slot.request, most)
        most = slot.wants.limit.max
        if most is None:
            continue
        if slot.limit and slot.limit > most:
            yield _above(slot, "limit", slot.limit, most)
        elif slot.sizes is None:
            yield from _unbounded_total(case, slot, most)
        elif slot.limit == 0 and slot.resource in STANDARD:
            remedy = f"set it to {most} or less"
            yield slot.breaks("maximum", "limit", zero_limit(slot.resource), remedy, inf)
        elif slot.request and leaves_no_limit(slot):
            problem = f"request {slot.request} is above the maximum limit of {most}"
            remedy = f"lower it to {most} or less"
            yield slot.breaks("maximum", "limit", problem, remedy, slot.request - most)


def leaves_no_limit(slot: Slot) -> bool:
    """A limit is needed, but the request is so high that none could be both valid and allowed."""
    most = slot.wants.limit.max
    return (
        slot.limit is None
        and slot.wants.needs_limit
        and most is not None
        and (slot.request or 0) > most
    )


def _above(slot: Slot, side: Side, amount: Quantity, most: Quantity) -> Violation:
    problem = f"{side} {amount} is above the maximum of {most}"
    remedy = f"lower it to {most} or less"
    if slot.sizes is None:
        remedy = f"lower the containers' {side}s, defaults included, to a total of {most} or less"
    return slot.breaks("maximum", side, problem, remedy, amount - most)


def _unbounded_total(case: Case, slot: Slot, most: Quantity) -> Iterator[Violation]:
    # Any one storage limit caps the pod, but CPU and memory need a limit on every container.
    needs_each = slot.resource in COMPUTE or (slot.resource == STORAGE and not slot.limit)
    if needs_each and (unlimited := without_limit(case.draft.pod, slot.resource)):
        problem = f"limit must be at most {most}, but {subject_of(unlimited[0])} has none"
        yield slot.breaks("maximum", "limit", problem, "give every container a limit", inf)


RULE = Rule(
    "maximum",
    check,
    broken_when="A container's value, or the pod's total, is above `max`. A limit of 0 is above "
    "every maximum, and so is the total of a pod in which some container has no limit.",
    why="A pod larger than any node stays Pending for ever, and one that nearly fills a node "
    "crowds out everything else.",
    policy="""\
containers:
  memory: {limit: {max: 16Gi}}
""",
    broken="""\
containers:
  - name: app
    resources:
      limits: {memory: 64Gi}
""",
    corrected="""\
containers:
  - name: app
    resources:
      limits: {memory: 16Gi}
""",
)
