from collections.abc import Iterator
from math import inf

from webhook.engine.findings import Violation
from webhook.engine.rules.maximum import request_exceeds_max_limit
from webhook.engine.rules.rule import Rule, RuleInput

_SET_BOTH = "set both to what it needs at its peak"


def check(pod: RuleInput) -> Iterator[Violation]:
    for values in pod.values:
        if not values.constraints.equal:
            continue
        request, limit = values.request, values.limit
        if limit and request is not None and request != limit:
            # A request above its limit is another rule's to report.
            if request < limit:
                problem = f"request {request} differs from its limit {limit}"
                remedy = f"set both to {limit}, or to what it needs at its peak"
                yield values.violation(
                    "request-equals-limit", None, problem, remedy, limit - request
                )
        elif limit == 0 and not request:
            problem = "request and limit are 0, but must be above 0"
            yield values.violation("request-equals-limit", None, problem, _SET_BOTH, inf)
        elif (
            limit is None
            and values.constraints.limit.presence != "required"
            and not request_exceeds_max_limit(values)
        ):
            problem = "limit is not set, but must equal the request"
            yield values.violation("request-equals-limit", None, problem, _SET_BOTH, inf)


RULE = Rule(
    "request-equals-limit",
    check,
    broken_when="With `requestEqualsLimit: true`, the request and the limit differ, or are 0.",
    why="Memory cannot be taken back. The scheduler fills a node by requests, so when containers "
    "grow towards higher limits the node runs out, and something is killed: not always the one "
    "that grew. With the two equal, a container that outgrows its share is the only one hurt.",
    broken="""\
containers:
  - name: app
    resources:
      requests: {memory: 1G}
      limits: {memory: 2G}
""",
    corrected="""\
containers:
  - name: app
    resources:
      requests: {memory: 2G}
      limits: {memory: 2G}
""",
)
