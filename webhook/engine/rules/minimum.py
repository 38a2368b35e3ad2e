from collections.abc import Iterator

from webhook.engine.findings import Violation
from webhook.engine.rules.rule import Case, Rule, Slot
from webhook.kube.quantity import ZERO, Quantity
from webhook.kube.resources import COMPUTE, Side
from webhook.kube.totals import without_limit


def check(case: Case) -> Iterator[Violation]:
    for slot in (*case.slots, *case.totals):
        least = slot.wants.request.min
        if least is not None:
            request = ZERO if slot.request is None and slot.sizes is None else slot.request
            if request is not None and request < least:
                yield _below(slot, "request", request, least)
        least = slot.wants.limit.min
        if least is not None and slot.limit is not None and slot.limit < least:
            is_unlimited = slot.resource in COMPUTE and (
                not slot.limit
                or (slot.sizes is None and without_limit(case.draft.pod, slot.resource))
            )
            if not is_unlimited:
                yield _below(slot, "limit", slot.limit, least)


def _below(slot: Slot, side: Side, amount: Quantity, least: Quantity) -> Violation:
    problem = f"{side} {amount} is below the minimum of {least}"
    return slot.breaks("minimum", side, problem, f"raise it to {least} or more", least - amount)


RULE = Rule(
    "minimum",
    check,
    broken_when="A container's value, or the pod's total, is below `min`.",
    why="A token request gets a pod onto any node, where it is starved or takes from the others.",
    policy="""\
containers:
  cpu: {request: {min: 10m}}
""",
    broken="""\
containers:
  - name: app
    resources:
      requests: {cpu: 1m}
""",
    corrected="""\
containers:
  - name: app
    resources:
      requests: {cpu: 10m}
""",
)
