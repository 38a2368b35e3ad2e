from collections.abc import Iterator
from functools import partial
from math import inf

from webhook.engine.findings import POD_LEVEL, Violation
from webhook.engine.rules.rule import ResourceValues, Rule, RuleInput, above, below
from webhook.kube.limit_range import LimitBounds
from webhook.kube.quantity import format_ratio
from webhook.kube.resources import SIDES
from webhook.kube.totals import workload_total
from webhook.text import printable


def check(pod: RuleInput) -> Iterator[Violation]:
    for limit_range in pod.limit_ranges:
        source = f"LimitRange {printable(limit_range.name)}"
        for index, container in enumerate(pod.resources.containers):
            for resource in _bounded_resources(limit_range.container):
                if not container.is_invalid(resource):
                    request, limit = (container.on(side).get(resource) for side in SIDES)
                    values = ResourceValues(index, container, resource, request, limit)
                    yield from _check_bounds(values, limit_range.container, source)
        for resource in _bounded_resources(limit_range.pod):
            request, limit = (workload_total(pod.resources, resource, side) for side in SIDES)
            values = ResourceValues(POD_LEVEL, None, resource, request, limit)
            yield from _check_bounds(values, limit_range.pod, source)


def _bounded_resources(bounds: LimitBounds) -> list[str]:
    return list(bounds.min | bounds.max | bounds.max_ratio)


def _check_bounds(values: ResourceValues, bounds: LimitBounds, source: str) -> Iterator[Violation]:
    """The API server's own checks, in which a limit of 0 is simply a small number."""
    violation = partial(values.violation, "limit-range", severity="invalid")
    minimum, maximum = bounds.min.get(values.resource), bounds.max.get(values.resource)
    ratio, request, limit = bounds.max_ratio.get(values.resource), values.request, values.limit
    for side in SIDES:
        amount = values.on(side)
        is_needed = (minimum if side == "request" else maximum) is not None
        if (amount is None and is_needed) or (not amount and ratio is not None):
            problem = f"{side} is {'not set' if amount is None else amount}, which {source} refuses"
            yield violation(side, problem, "set it", inf)
        elif amount is not None and minimum is not None and amount < minimum:
            yield violation(side, *below(side, amount, minimum, f"{source}'s"))
        elif amount is not None and maximum is not None and amount > maximum:
            if side == "request" and amount == limit:
                continue  # Probably a copy of the limit, which is reported next.
            yield violation(side, *above(side, amount, maximum, f"{source}'s"))
    if ratio is not None and request and limit and limit * 1000 > request * ratio:
        times = format_ratio(ratio)
        problem = f"limit {limit} is more than {source}'s {times} times its request {request}"
        remedy = "raise the request or lower the limit"
        yield violation("limit", problem, remedy, limit * 1000 // request)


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
