from collections.abc import Iterator

from webhook.engine.findings import Violation
from webhook.engine.rules.rule import ResourceValues, Rule, RuleInput
from webhook.kube.resources import Side


def check(pod: RuleInput) -> Iterator[Violation]:
    for values in pod.values:
        if values.constraints.request.presence == "forbidden" and values.request:
            yield _present(values, "request")
        if values.constraints.limit.presence == "forbidden" and values.limit:
            yield _present(values, "limit")


def _present(values: ResourceValues, side: Side) -> Violation:
    # A larger limit is nearer to having none, but a larger request takes more.
    excess = values.request or 0 if side == "request" else 0
    return values.violation(
        "forbidden", side, f"{side} {values.on(side)} is not allowed", "remove it", excess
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
