from collections.abc import Iterator

from webhook.engine.findings import POD_LEVEL, Severity, Violation
from webhook.engine.rules.rule import ResourceValues, Rule, RuleInput
from webhook.kube.quantity import QuantityError, QuantityRangeError
from webhook.kube.resources import COMPUTE, STANDARD, is_huge_pages


def check(pod: RuleInput) -> Iterator[Violation]:
    for index, owner in enumerate(pod.resources.all_requirements()):
        for (resource, side), error in owner.invalid.items():
            values = ResourceValues(POD_LEVEL if owner.role == "pod" else index, owner, resource)
            problem = f"{side} {error.problem}"
            yield values.violation(
                "valid-quantity", side, problem, error.remedy, 0, _severity(error)
            )
    for values in pod.values:
        if (
            values.resource not in STANDARD
            and is_huge_pages(values.resource)
            and _lacks_cpu_and_memory(values)
        ):
            problem, remedy = "is set without cpu or memory", "set one of them as well"
            yield values.violation("valid-quantity", None, problem, remedy, 0, "invalid")
    for volume in pod.resources.empty_dirs:
        if invalid := volume.invalid:
            yield Violation(
                "valid-quantity", POD_LEVEL, volume.subject, volume.path,
                f"sizeLimit {invalid.problem}", invalid.remedy, severity=_severity(invalid),
            )  # fmt: skip


def _severity(error: QuantityError) -> Severity:
    return "policy" if isinstance(error, QuantityRangeError) else "invalid"


def _lacks_cpu_and_memory(values: ResourceValues) -> bool:
    owner = values.owner
    return (
        owner is not None
        and owner.sets(values.resource)
        and not any(owner.sets(resource) or owner.is_invalid(resource) for resource in COMPUTE)
    )


RULE = Rule(
    "valid-quantity",
    check,
    broken_when="The API server would refuse a value or its resource's name: `1gb`, `1K`, a "
    "negative amount, half a GPU, `memroy`.",
    why="The API server's own message is a regular expression, and names neither the container "
    "nor the field.",
    broken="""\
containers:
  - name: app
    resources:
      limits: {memory: 1GB}
""",
    corrected="""\
containers:
  - name: app
    resources:
      limits: {memory: 1G}
""",
)
