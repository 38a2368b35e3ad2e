from collections.abc import Iterator

from webhook.engine.findings import Violation
from webhook.engine.rules.rule import Case, Rule, Slot
from webhook.kube.resources import Side


def check(case: Case) -> Iterator[Violation]:
    for slot in case.slots:
        if slot.wants.request.presence == "forbidden" and slot.request:
            yield _present(slot, "request")
        if slot.wants.limit.presence == "forbidden" and slot.limit:
            yield _present(slot, "limit")


def _present(slot: Slot, side: Side) -> Violation:
    # A larger limit is nearer to having none, but a larger request takes more.
    gap = slot.request or 0 if side == "request" else 0
    return slot.breaks(
        "forbidden", side, f"{side} {slot.on(side)} is not allowed", "remove it", gap
    )


RULE = Rule(
    "forbidden",
    check,
    broken_when="A value with `presence: forbidden` is set to more than 0.",
    why="A CPU limit throttles a container even on an idle node, so many clusters ban them. The "
    "same setting keeps a scarce resource, such as GPUs, for the namespaces that should have it.",
    policy="""\
containers:
  cpu: {limit: {presence: forbidden}}
""",
    broken="""\
containers:
  - name: app
    resources:
      requests: {cpu: 500m}
      limits: {cpu: 1}
""",
    corrected="""\
containers:
  - name: app
    resources:
      requests: {cpu: 500m}
""",
)
