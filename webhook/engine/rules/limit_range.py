from collections.abc import Iterator
from math import inf

from webhook.engine.findings import POD_WIDE, Violation
from webhook.engine.rules.rule import Case, Rule, Slot
from webhook.kube.limit_range import LimitBounds
from webhook.kube.resources import SIDES, Side
from webhook.kube.totals import workload_total
from webhook.policy.settings import NOTHING
from webhook.text import printable

_Fault = tuple[Side, str, str, float]


def check(case: Case) -> Iterator[Violation]:
    pod = case.draft.pod
    for limit_range in case.draft.limit_ranges:
        slots = [
            (
                Slot(position, c, r, c.requests.get(r), c.limits.get(r), NOTHING),
                limit_range.container,
            )
            for position, c in enumerate(pod.containers)
            for r in _bounded(limit_range.container)
            if not c.garbles(r)
        ]
        for r in _bounded(limit_range.pod):
            request, limit = (workload_total(pod, r, side) for side in SIDES)
            slots.append((Slot(POD_WIDE, None, r, request, limit, NOTHING), limit_range.pod))
        source = f"LimitRange {printable(limit_range.name)}"
        for slot, bounds in slots:
            for side, problem, remedy, gap in _faults(slot, bounds, source):
                yield slot.breaks("limit-range", side, problem, remedy, gap, "invalid")


def _bounded(bounds: LimitBounds) -> list[str]:
    return list(bounds.min | bounds.max | bounds.max_ratio)


def _faults(slot: Slot, bounds: LimitBounds, source: str) -> Iterator[_Fault]:
    """The API server's own checks, in which a limit of 0 is simply a small number."""
    least, most, ratio = (b.get(slot.resource) for b in (bounds.min, bounds.max, bounds.max_ratio))
    for side in SIDES:
        amount = slot.on(side)
        is_needed = (least if side == "request" else most) is not None
        if (amount is None and is_needed) or (not amount and ratio is not None):
            yield side, f"{side} is {_or_unset(amount)}, which {source} refuses", "set it", inf
        elif amount is not None and least is not None and amount < least:
            problem = f"{side} {amount} is below {source}'s minimum of {least}"
            yield side, problem, f"raise it to {least} or more", least - amount
        elif amount is not None and most is not None and amount > most:
            if side == "request" and amount == slot.limit:
                continue  # Probably a copy of the limit, which is told next.
            problem = f"{side} {amount} is above {source}'s maximum of {most}"
            yield side, problem, f"lower it to {most} or less", amount - most
    if (
        ratio is not None
        and slot.request
        and slot.limit
        and slot.limit * 1000 > slot.request * ratio
    ):
        problem = (
            f"limit {slot.limit} is more than {source}'s {ratio} times its request {slot.request}"
        )
        yield (
            "limit",
            problem,
            "raise the request or lower the limit",
            slot.limit * 1000 // slot.request,
        )


def _or_unset(amount: int | None) -> str:
    return "not set" if amount is None else str(amount)


RULE = Rule(
    "limit-range",
    check,
    broken_when="The namespace's LimitRange would refuse the pod, our defaults included.",
    why="Kubernetes checks only pods against a LimitRange, so a Deployment that breaks one is "
    "accepted and then never runs.",
    beside="""\
apiVersion: v1
kind: LimitRange
metadata: {name: bounds}
spec:
  limits:
    - {type: Container, max: {memory: 1Gi}}
""",
    broken="""\
containers:
  - name: app
    resources:
      limits: {memory: 2Gi}
""",
    corrected="""\
containers:
  - name: app
    resources:
      limits: {memory: 1Gi}
""",
)
