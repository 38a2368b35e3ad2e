"""What the engine finds in a pod, and what it changes."""

from typing import Literal

from msgspec import Struct

from webhook.kube.quantity import Quantity
from webhook.kube.resources import Side
from webhook.policy.document import Mode, RuleName
from webhook.text import FieldPath

POD_WIDE = -1
"""The position of whatever belongs to no one container."""

Weight = Literal["advice", "policy", "invalid"]
"""Who objects: nobody, the policy, or the API server."""

Effect = Literal["deny", "warn", "audit"]


class Violation(Struct, gc=False):
    """One broken rule. Paths start at the pod or template: `spec.containers[0].resources`."""

    rule: RuleName
    position: int
    subject: str
    """What a message calls it: `container "app"`, `volume "cache"` or `pod`."""
    path: FieldPath
    problem: str
    remedy: str
    container: str | None = None
    resource: str | None = None
    side: Side | None = None
    gap: float = 0
    """How badly the rule is broken, to tell whether an update makes it worse."""
    weight: Weight = "policy"
    effect: Effect = "deny"
    excuse: str = ""
    """Why it only warns."""

    @property
    def fault(self) -> object:
        """Equal for the same rule broken in the same place, whatever the amounts."""
        return self.rule, self.subject, self.resource, self.side

    def __str__(self) -> str:
        return f"{self.subject}: {self.problem}; {self.remedy} [{self.rule}]"


class Change(Struct, gc=False):
    """One value that is added (`was` is None), raised, or removed (`value` is None)."""

    rule: RuleName
    position: int
    subject: str
    path: FieldPath
    """The `resources` or `emptyDir` that holds it."""
    name: str
    """Of the container or the volume. Empty for the pod's own resources."""
    resource: str | None
    side: Side | None
    """Both are None for an emptyDir's size limit."""
    was: Quantity | None
    value: Quantity | None
    mode: Mode

    @property
    def field(self) -> str:
        """Its keys below `path`."""
        return f"{self.side}s.{self.resource}" if self.resource else "sizeLimit"

    @property
    def what(self) -> str:
        return f"{self.resource} {self.side}" if self.resource else "size limit"

    def as_violation(self) -> Violation:
        """For `check --strict`, which wants the author to write the value."""
        if self.value is None:
            problem, remedy = f"{self.what} {self.was} would be removed", "remove it"
        elif self.was is None:
            problem, remedy = f"{self.what} is not set", f"set it; the default is {self.value}"
        else:
            problem, remedy = f"{self.what} {self.was} would be raised", f"set it to {self.value}"
        container = None if self.position == POD_WIDE else self.name
        return Violation(
            self.rule, self.position, self.subject, self.path, problem, remedy,
            container, self.resource, self.side,
        )  # fmt: skip
