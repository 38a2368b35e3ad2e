"""What a rule is, and what it is given to look at."""

from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import asdict

from webhook.engine.draft import Draft, subject_of
from webhook.engine.findings import POD_WIDE, Violation, Weight
from webhook.kube.quantity import Quantity
from webhook.kube.resources import SIDES, STORAGE, Side
from webhook.kube.sizes import Sizes
from webhook.kube.totals import effective_total
from webhook.policy.document import RuleName
from webhook.policy.settings import NOTHING, Wants
from webhook.text import listed, printable


class Slot(Struct, gc=False):
    """One resource's request and limit, beside what the policy wants of them."""

    position: int
    sizes: Sizes | None
    """None for the pod's effective total."""
    resource: str
    request: Quantity | None
    limit: Quantity | None
    wants: Wants

    def on(self, side: Side) -> Quantity | None:
        return self.request if side == "request" else self.limit

    def breaks(
        self,
        rule: RuleName,
        side: Side | None,
        problem: str,
        remedy: str,
        gap: float = 0,
        weight: Weight = "policy",
    ) -> Violation:
        """`problem` follows the resource's name: "memory" + "limit is 8Gi"."""
        sizes, resource = self.sizes, self.resource
        problem = f"{printable(resource[:320])} {problem}"
        if sizes is None:
            return Violation(
                rule, POD_WIDE, "pod total", ("spec",), problem, remedy,
                None, resource, side, gap, weight,
            )  # fmt: skip
        if sizes.borrowed:
            problem += _provenance(sizes, resource)
        return Violation(
            rule, self.position, subject_of(sizes), sizes.path, problem, remedy,
            None if sizes.role == "pod" else sizes.name, resource, side, gap, weight,
        )  # fmt: skip


class Case(Struct, gc=False):
    """A pod as it would be stored."""

    draft: Draft
    slots: list[Slot]
    """Of each container, and of the pod-level budget."""
    totals: list[Slot]


class Rule(Struct, frozen=True):
    """A check, with the text that `plimsoll explain` and docs/rules.md show for it."""

    name: RuleName
    check: Callable[[Case], Iterator[Violation]]
    broken_when: str
    why: str
    broken: str
    """A pod's spec that breaks it..."""
    corrected: str
    policy: str = ""
    """...under this policy's spec..."""
    beside: str = ""
    """...and beside this other object."""

    def text(self) -> dict[str, str]:
        return {field: value for field, value in asdict(self).items() if isinstance(value, str)}


def case_of(draft: Draft) -> Case:
    slots = []
    for position, sizes in draft.stanzas():
        wanted, requests, limits = draft.wants[position], sizes.requests, sizes.limits
        for resource in {**wanted, **requests, **limits}:
            if not (sizes.unreadable and sizes.garbles(resource)):
                limit = limits.get(resource)
                if limit is None and position == POD_WIDE:
                    limit = draft.limit_of(sizes, resource)
                wants = wanted.get(resource, NOTHING)
                slots.append(Slot(position, sizes, resource, requests.get(resource), limit, wants))
    totals = [
        Slot(
            POD_WIDE,
            None,
            resource,
            effective_total(draft.pod, resource, "request"),
            effective_total(draft.pod, resource, "limit"),
            wants,
        )
        for resource, wants in draft.settings[POD_WIDE].pod.items()
    ]
    return Case(draft, slots, totals)


def zero_limit(resource: str) -> str:
    """The problem with a limit of 0."""
    if resource == STORAGE:
        return "limit is 0, which has the pod evicted at its first write"
    return "limit is 0, which means no limit"


def _provenance(sizes: Sizes, resource: str) -> str:
    sources: dict[str, list[str]] = {}
    for side in SIDES:
        if (name := sizes.borrowed.get((resource, side))) is not None:
            source = f"LimitRange {printable(name)}" if name else "a LimitRange"
            sources.setdefault(source, []).append(side)
    return "".join(f" ({listed(sides)} from {source})" for source, sides in sources.items())
