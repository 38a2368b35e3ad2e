from collections.abc import Iterator

from webhook.engine.defaults import volume_subject
from webhook.engine.findings import POD_WIDE, Violation, Weight
from webhook.engine.rules.rule import Case, Rule, Slot
from webhook.kube.quantity import QuantityError, QuantityRangeError
from webhook.kube.resources import COMPUTE, STANDARD, is_huge_pages
from webhook.policy.settings import NOTHING


def check(case: Case) -> Iterator[Violation]:
    for position, sizes in case.draft.stanzas():
        for (resource, side), error in sizes.unreadable.items():
            slot = Slot(position, sizes, resource, None, None, NOTHING)
            problem = f"{side} {error.problem}"
            yield slot.breaks("valid-quantity", side, problem, error.remedy, 0, _weight(error))
    for slot in case.slots:
        if slot.resource not in STANDARD and is_huge_pages(slot.resource) and _stands_alone(slot):
            problem, remedy = "is set without cpu or memory", "set one of them as well"
            yield slot.breaks("valid-quantity", None, problem, remedy, 0, "invalid")
    for volume in case.draft.pod.scratch:
        if fault := volume.unreadable:
            yield Violation(
                "valid-quantity", POD_WIDE, volume_subject(volume), volume.path,
                f"sizeLimit {fault.problem}", fault.remedy, weight=_weight(fault),
            )  # fmt: skip


def _weight(error: QuantityError) -> Weight:
    return "policy" if isinstance(error, QuantityRangeError) else "invalid"


def _stands_alone(slot: Slot) -> bool:
    sizes = slot.sizes
    return (
        sizes is not None
        and sizes.sets(slot.resource)
        and not any(sizes.sets(resource) or sizes.garbles(resource) for resource in COMPUTE)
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
