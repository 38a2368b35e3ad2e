"""The policy's fields. Validation and the JSON Schema both derive from these types."""

from datetime import date
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from webhook.kube.pod import Role
from webhook.kube.qos import Qos
from webhook.kube.quantity import Quantity
from webhook.kube.selector import LabelSelector

GROUP = "plimsoll.dev"
API_VERSION = f"{GROUP}/v1alpha1"
KIND = "ResourcePolicy"
MAX_ENTRIES = 1000

Preset = Literal["default", "guaranteed", "none"]
Mode = Literal["enforce", "warn", "audit", "disabled"]
Patching = Literal["controllers", "defaults", "fix", "none"]
Presence = Literal["required", "optional", "forbidden"]
RuleName = Literal[
    "valid-quantity",
    "suspicious-quantity",
    "request-within-limit",
    "request-equals-limit",
    "required",
    "forbidden",
    "minimum",
    "maximum",
    "ratio",
    "qos",
    "empty-dir",
    "limit-range",
    "quota",
    "heap",
]

_NOT_EMPTY = Meta(min_length=1)
_Name = Annotated[str, Meta(min_length=1, max_length=512)]
_Globs = Annotated[tuple[_Name, ...], _NOT_EMPTY]


class _Fields(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    pass


class Range(_Fields, frozen=True):
    """The minimum and maximum of a value."""

    min: Quantity | None = None
    max: Quantity | None = None


class Bounds(Range, frozen=True):
    """Whether a value must be set, its default, and its minimum and maximum.

    With patch: controllers, a memory or storage limit that Plimsoll supplies may growUpTo this.
    """

    presence: Presence | None = None
    default: Quantity | None = None
    grow_up_to: Quantity | None = None


class ResourceFields(_Fields, frozen=True):
    """What is asked of one resource in each container. maxRatio caps limit / request.

    With requestEqualsLimit, the two may still differ if the limit is at most allowUnequalUpTo.
    """

    request: Bounds | None = None
    limit: Bounds | None = None
    max_ratio: Quantity | None = None
    request_equals_limit: bool | None = None
    allow_unequal_up_to: Quantity | None = None


class TotalFields(_Fields, frozen=True):
    """What is asked of a pod's effective total of one resource."""

    request: Range | None = None
    limit: Range | None = None
    max_ratio: Quantity | None = None


class EmptyDirFields(_Fields, frozen=True):
    """What is asked of each emptyDir volume."""

    size_limit: Bounds | None = None


class Layer(_Fields, frozen=True):
    """The fields that a preset, the policy and each override set in turn. Null unsets one."""

    mode: Mode | None = None
    patch: Patching | None = None
    containers: dict[str, ResourceFields | None] | None = None
    pod: dict[str, TotalFields | None] | None = None
    qos: Annotated[tuple[Qos, ...], _NOT_EMPTY] | None = None
    empty_dir: EmptyDirFields | None = None


class Match(_Fields, frozen=True):
    """All that are given must match. Namespaces, containers and images are lists of globs."""

    namespaces: _Globs = ()
    containers: _Globs = ()
    images: _Globs = ()
    roles: Annotated[tuple[Role, ...], _NOT_EMPTY] = ()
    namespace_selector: LabelSelector = LabelSelector()
    pod_selector: LabelSelector = LabelSelector()


class Override(Layer, frozen=True):
    """Other settings for whatever matches. Every match applies, in order, field by field."""

    name: _Name | None = None
    match: Match = Match()


class PolicyException(_Fields, frozen=True):
    """The named rules only warn, until the end of that day (UTC). With none named, all do."""

    name: _Name | None = None
    match: Match = Match()
    rules: Annotated[tuple[RuleName, ...], _NOT_EMPTY] = ()
    reason: str | None = None
    expires: date | None = None

    def has_expired(self, today: date) -> bool:
        return self.expires is not None and self.expires < today


class CustomWorkload(_Fields, frozen=True):
    """A further kind that holds a pod template, at a dotted path such as spec.template."""

    group: Annotated[str, Meta(pattern=r"^[a-z0-9-]+(\.[a-z0-9-]+)+$", max_length=253)]
    kind: Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9-]{0,62}$")]
    resource: Annotated[str, Meta(pattern=r"^[a-z][a-z0-9-]{0,62}$")]
    template: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+){0,15}$")]


class Spec(Layer, frozen=True):
    """What the policy asks, on top of the preset that it extends."""

    extends: Preset | None = None
    overrides: Annotated[list[Override], Meta(max_length=MAX_ENTRIES)] | None = None
    exceptions: Annotated[list[PolicyException], Meta(max_length=MAX_ENTRIES)] | None = None
    workloads: Annotated[list[CustomWorkload], Meta(max_length=MAX_ENTRIES)] | None = None


class ResourcePolicy(_Fields, frozen=True):
    """Plimsoll's policy for the requests and limits of pods."""

    api_version: Literal["plimsoll.dev/v1alpha1"]
    kind: Literal["ResourcePolicy"]
    metadata: dict[str, Any] | None = None
    spec: Spec | None = None


def decode_quantity(_: type, value: object) -> Quantity:
    """msgspec's hook for the one type here that it does not know."""
    return Quantity.parse(value)
