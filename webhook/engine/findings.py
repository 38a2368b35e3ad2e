"""What the engine finds in a pod, what it changes, and what it warns of."""

from typing import Literal

from msgspec import Struct

from webhook.kube.quantity import Quantity
from webhook.kube.resources import Side
from webhook.policy.document import PolicyException, RuleName
from webhook.text import FieldPath

POD_LEVEL = -1
"""Stands in place of a container's index, for whatever belongs to the pod as a whole."""

Severity = Literal["advice", "policy", "invalid"]
"""Only worth a warning; against the policy; or refused by the API server itself."""

Effect = Literal["deny", "warn", "audit"]

WOULD_BE_REFUSED = "would be refused"


class Violation(Struct, gc=False):
    """One broken rule. Paths start at the pod or template: `spec.containers[0].resources`."""

    rule: RuleName
    index: int
    """In `Pod.all_containers()`, or `POD_LEVEL`."""
    subject: str
    """What a message calls it: `container "app"`, `volume "cache"` or `pod`."""
    path: FieldPath
    problem: str
    remedy: str
    container: str | None = None
    resource: str | None = None
    side: Side | None = None
    excess: float = 0
    """How badly the rule is broken, to tell whether an update makes it worse."""
    severity: Severity = "policy"
    implied_by: RuleName | None = None
    """Another broken rule that says the same, so that this is reported only if that is excepted."""
    effect: Effect = "deny"
    reason: str = ""
    """Why it only warns."""
    exception: PolicyException | None = None

    @property
    def key(self) -> object:
        """Equal for the same rule broken in the same place, whatever the amounts."""
        return self.rule, self.subject, self.resource, self.side

    @property
    def is_refusal(self) -> bool:
        """Whether it is denied, or would be if the mode `warn` were `enforce`."""
        return self.effect == "deny" or self.reason == WOULD_BE_REFUSED

    @property
    def message(self) -> str:
        """As kubectl shows it."""
        return f"{self.reason}: {self}" if self.reason else str(self)

    def __str__(self) -> str:
        return f"{self.subject}: {self.problem}; {self.remedy} [{self.rule}]"


class Change(Struct, gc=False):
    """One value that is added (`was` is None), raised, or removed (`value` is None)."""

    rule: RuleName
    index: int
    subject: str
    path: FieldPath
    """The `resources` or `emptyDir` that holds it."""
    name: str
    """Of the container or the volume. Empty for the pod's own resources."""
    value: Quantity | None
    was: Quantity | None = None
    resource: str | None = None
    side: Side | None = None
    """Both are None for an emptyDir's size limit."""
    is_learned: bool = False

    @property
    def field(self) -> str:
        """Its keys below `path`."""
        return f"{self.side}s.{self.resource}" if self.resource else "sizeLimit"

    @property
    def label(self) -> str:
        return f"{self.resource} {self.side}" if self.resource else "size limit"

    def as_violation(self) -> Violation:
        """For `check --strict`, which wants the author to write the value."""
        if self.value is None:
            problem, remedy = f"{self.label} {self.was} would be removed", "remove it"
        elif self.was is None:
            problem, remedy = f"{self.label} is not set", f"set it; the default is {self.value}"
        else:
            problem, remedy = f"{self.label} {self.was} would be raised", f"set it to {self.value}"
        container = None if self.index == POD_LEVEL else self.name
        return Violation(
            self.rule, self.index, self.subject, self.path, problem, remedy,
            container, self.resource, self.side,
        )  # fmt: skip


class PodWarning(Struct, gc=False):
    """A line that kubectl shows as a warning. Only `check` gives the last three types."""

    type: Literal[
        "violation",
        "patch",
        "unenforced-patch",
        "baseline",
        "limit-range-conflict",
        "guess",
        "quota",
        "autoscaler",
    ]
    text: str
    """What follows the subject, if it has one."""
    subject: str = ""
    path: FieldPath = ()
    violation: Violation | None = None

    @classmethod
    def of(cls, violation: Violation) -> "PodWarning":
        return cls("violation", violation.message, path=violation.path, violation=violation)

    def __str__(self) -> str:
        return f"{self.subject} {self.text}" if self.subject else self.text
