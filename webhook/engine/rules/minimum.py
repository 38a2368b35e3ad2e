from collections.abc import Iterator

from webhook.engine.findings import Violation
from webhook.engine.rules.rule import Rule, RuleInput, below
from webhook.kube.quantity import ZERO
from webhook.kube.resources import COMPUTE
from webhook.kube.totals import without_limit


def check(pod: RuleInput) -> Iterator[Violation]:
    for values in (*pod.values, *pod.totals):
        minimum = values.constraints.request.min
        if minimum is not None:
            request = ZERO if values.request is None and values.owner is None else values.request
            if request is not None and request < minimum:
                yield values.violation("minimum", "request", *below("request", request, minimum))
        minimum = values.constraints.limit.min
        if minimum is not None and values.limit is not None and values.limit < minimum:
            is_unlimited = values.resource in COMPUTE and (
                not values.limit
                or (values.owner is None and without_limit(pod.resources, values.resource))
            )
            if not is_unlimited:
                yield values.violation("minimum", "limit", *below("limit", values.limit, minimum))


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
