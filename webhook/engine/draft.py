"""A pod being patched, with a record of each change."""

from msgspec import Struct

from webhook.engine.findings import POD_WIDE, Change
from webhook.engine.stage import Stage
from webhook.kube.limit_range import LimitRange
from webhook.kube.quantity import Quantity
from webhook.kube.resources import Side
from webhook.kube.sizes import SizedPod, Sizes
from webhook.kube.totals import containers_total, without_limit
from webhook.policy.document import RuleName
from webhook.policy.settings import Settings, Wants
from webhook.text import FieldPath, quoted

_NOUNS = {"app": "container", "init": "init container", "sidecar": "init container"}


def subject_of(sizes: Sizes) -> str:
    return "pod resources" if sizes.role == "pod" else f"{_NOUNS[sizes.role]} {quoted(sizes.name)}"


class Draft(Struct):
    pod: SizedPod
    settings: tuple[Settings, ...]
    """Of each container, and at `POD_WIDE` of the pod."""
    limit_ranges: tuple[LimitRange, ...]
    stage: Stage
    wants: list[dict[str, Wants]]
    """What is asked of each stanza, in the same order, given the rest of this pod."""
    changes: dict[tuple[FieldPath, str | None, Side | None], Change] = {}
    uncapped_by: Sizes | None = None
    """The container on whose account the default storage limits were withheld."""

    def stanzas(self) -> list[tuple[int, Sizes]]:
        stanzas = list(enumerate(self.pod.containers))
        if self.pod.budget is not None:
            stanzas.append((POD_WIDE, self.pod.budget))
        return stanzas

    def limit_of(self, sizes: Sizes, resource: str) -> Quantity | None:
        """Its limit. A pod needs none of its own when each of its containers has one."""
        limit = sizes.limits.get(resource)
        if limit is not None or sizes.role != "pod" or without_limit(self.pod, resource):
            return limit
        return containers_total(self.pod.containers, resource, "limit")

    def write(
        self,
        position: int,
        sizes: Sizes,
        resource: str,
        side: Side,
        value: Quantity | None,
        rule: RuleName,
    ) -> None:
        """Set a value, or remove it."""
        amounts, key = sizes.on(side), (sizes.path, resource, side)
        was = self.changes[key].was if key in self.changes else amounts.get(resource)
        self.changes[key] = Change(
            rule, position, subject_of(sizes), sizes.path, sizes.name,
            resource, side, was, value, self.settings[position].mode,
        )  # fmt: skip
        sizes.borrowed.pop((resource, side), None)
        if value is None:
            del amounts[resource]
        else:
            amounts[resource] = value
