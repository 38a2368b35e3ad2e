from collections.abc import Iterator
from math import inf

from webhook.engine.findings import Violation
from webhook.engine.rules.rule import ResourceValues, Rule, RuleInput, above, zero_limit
from webhook.kube.quantity import Quantity
from webhook.kube.resources import COMPUTE, STANDARD, STORAGE, Side
from webhook.kube.totals import without_limit


def check(pod: RuleInput) -> Iterator[Violation]:
    for values in (*pod.values, *pod.totals):
        maximum = values.constraints.request.max
        if maximum is not None and values.request is not None and values.request > maximum:
            yield _above(values, "request", values.request, maximum)
        maximum = values.constraints.limit.max
        if maximum is None:
            continue
        if values.limit and values.limit > maximum:
            yield _above(values, "limit", values.limit, maximum)
        elif values.owner is None:
            yield from _unbounded_total(pod, values, maximum)
        elif values.limit:
            continue
        elif values.limit == 0 and values.resource in STANDARD:
            remedy = f"set it to {maximum} or less"
            yield values.violation("maximum", "limit", zero_limit(values.resource), remedy, inf)
        elif values.request and request_exceeds_max_limit(values):
            problem = f"request {values.request} is above the maximum limit of {maximum}"
            remedy = f"lower it to {maximum} or less"
            yield values.violation("maximum", "limit", problem, remedy, values.request - maximum)


def request_exceeds_max_limit(values: ResourceValues) -> bool:
    """A limit is needed, but the request is so high that none could be both valid and allowed."""
    maximum = values.constraints.limit.max
    return (
        values.limit is None
        and values.constraints.needs_limit
        and maximum is not None
        and (values.request or 0) > maximum
    )


def _above(values: ResourceValues, side: Side, amount: Quantity, maximum: Quantity) -> Violation:
    problem, remedy, excess = above(side, amount, maximum)
    if values.owner is None:
        remedy = (
            f"lower the containers' {side}s, defaults included, to a total of {maximum} or less"
        )
    return values.violation("maximum", side, problem, remedy, excess)


def _unbounded_total(
    pod: RuleInput, values: ResourceValues, maximum: Quantity
) -> Iterator[Violation]:
    # Any one storage limit caps the pod, but CPU and memory need a limit on every container.
    needs_each = values.resource in COMPUTE or (values.resource == STORAGE and not values.limit)
    if needs_each and (unlimited := without_limit(pod.resources, values.resource)):
        problem = f"limit must be at most {maximum}, but {unlimited[0].subject} has none"
        yield values.violation("maximum", "limit", problem, "give every container a limit", inf)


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
