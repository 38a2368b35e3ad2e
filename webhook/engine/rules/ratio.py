from collections.abc import Iterator
from math import inf

from webhook.engine.findings import Violation
from webhook.engine.rules.rule import Case, Rule
from webhook.kube.quantity import ZERO


def check(case: Case) -> Iterator[Violation]:
    for slot in (*case.slots, *case.totals):
        ratio = slot.wants.max_ratio
        if ratio is None or not slot.limit:
            continue
        request, limit = slot.request or ZERO, slot.limit
        if limit * 1000 > request * ratio:
            times = f"{ratio // 1000}.{ratio % 1000:03}".rstrip("0").rstrip(".")
            problem = f"limit {limit} is more than {times} times its request {request}"
            least = limit.share(ratio)
            remedy = f"raise the request to {least} or more, or lower the limit"
            yield slot.breaks(
                "ratio", None, problem, remedy, limit * 1000 // request if request else inf
            )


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
