from collections.abc import Iterator
from math import inf

from webhook.engine.findings import Violation
from webhook.engine.rules.maximum import leaves_no_limit
from webhook.engine.rules.rule import Case, Rule

_SET_BOTH = "set both to what it needs at its peak"


def check(case: Case) -> Iterator[Violation]:
    for slot in case.slots:
        if not slot.wants.equal:
            continue
        request, limit = slot.request, slot.limit
        if limit and request is not None and request != limit:
            # A container's request above its limit is another rule's to report.
            if request < limit or (slot.sizes and slot.resource not in slot.sizes.limits):
                problem = f"request {request} differs from its limit {limit}"
                remedy = f"set both to {max(request, limit)}, or to what it needs at its peak"
                yield slot.breaks(
                    "request-equals-limit", None, problem, remedy, abs(limit - request)
                )
        elif limit == 0 and not request:
            problem = "request and limit are 0, but must be above 0"
            yield slot.breaks("request-equals-limit", None, problem, _SET_BOTH, inf)
        elif (
            limit is None and slot.wants.limit.presence != "required" and not leaves_no_limit(slot)
        ):
            problem = "limit is not set, but must equal the request"
            yield slot.breaks("request-equals-limit", None, problem, _SET_BOTH, inf)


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
