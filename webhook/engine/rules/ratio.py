from collections.abc import Iterator
from math import inf

from webhook.engine.findings import Violation
from webhook.engine.rules.rule import Rule, RuleInput
from webhook.kube.quantity import ZERO, format_ratio


def check(pod: RuleInput) -> Iterator[Violation]:
    for values in (*pod.values, *pod.totals):
        ratio = values.constraints.max_ratio
        if ratio is None or not values.limit:
            continue
        request, limit = values.request or ZERO, values.limit
        if limit * 1000 > request * ratio:
            times = format_ratio(ratio)
            problem = f"limit {limit} is more than {times} times its request {request}"
            minimum = limit.divided_by(ratio)
            remedy = f"raise the request to {minimum} or more, or lower the limit"
            excess = limit * 1000 // request if request else inf
            yield values.violation("ratio", None, problem, remedy, excess)


RULE = Rule(
    "ratio",
    check,
    broken_when="A limit is more than `maxRatio` times its request. No limit, or one of 0, is not "
    "measured; ask for `presence: required` as well to rule that out.",
    why="The ratio bounds how far a node can be overcommitted, while still leaving room to burst.",
    policy="""\
containers:
  cpu: {maxRatio: 4}
""",
    broken="""\
containers:
  - name: app
    resources:
      requests: {cpu: 100m}
      limits: {cpu: 2}
""",
    corrected="""\
containers:
  - name: app
    resources:
      requests: {cpu: 500m}
      limits: {cpu: 2}
""",
)
