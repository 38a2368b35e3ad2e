"""Label selectors."""

from typing import Literal

from msgspec import Struct

from webhook.kube.meta import Labels

Operator = Literal["In", "NotIn", "Exists", "DoesNotExist"]


class Requirement(Struct, frozen=True, forbid_unknown_fields=True):
    key: str
    operator: Operator
    values: list[str] = []

    def matches(self, labels: Labels) -> bool:
        if self.operator in ("In", "NotIn"):
            return (_value(labels, self.key) in self.values) == (self.operator == "In")
        return (self.key in labels) == (self.operator == "Exists")


class LabelSelector(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    match_labels: dict[str, str] = {}
    match_expressions: list[Requirement] = []

    def matches(self, labels: Labels) -> bool:
        for key, value in self.match_labels.items():
            if _value(labels, key) != value:
                return False
        return all(requirement.matches(labels) for requirement in self.match_expressions)

    @property
    def is_empty(self) -> bool:
        """An empty selector matches everything."""
        return not (self.match_labels or self.match_expressions)


def _value(labels: Labels, key: str) -> str | None:
    return (labels[key] or "") if key in labels else None
