"""What the policy asks of one container or pod, once every layer has been applied."""

from typing import Self

import msgspec
from msgspec import Struct

from webhook.kube.qos import Qos
from webhook.kube.quantity import Quantity
from webhook.kube.resources import Side, can_overcommit
from webhook.policy.document import (
    Bounds,
    Layer,
    Mode,
    Patching,
    PolicyException,
    Range,
    ResourceFields,
    RuleName,
    TotalFields,
    decode_quantity,
)
from webhook.policy.layers import Fields

MODES: tuple[Mode, ...] = ("disabled", "audit", "warn", "enforce")
"""From the most lenient to the strictest."""


class Constraints(Struct, frozen=True, eq=False):
    """What is asked of one resource. Its defaults are not yet adjusted to fit its bounds.

    Compared by identity, as a key of caches: equal amounts may be spelled differently.
    """

    request: Bounds = Bounds()
    limit: Bounds = Bounds()
    max_ratio: Quantity | None = None
    equal: bool = False
    unequal_up_to: Quantity | None = None

    def on(self, side: Side) -> Bounds:
        return self.request if side == "request" else self.limit

    @property
    def needs_limit(self) -> bool:
        return self.equal or self.limit.presence == "required"

    @classmethod
    def of_container(cls, resource: str, fields: ResourceFields) -> Self:
        # Kubernetes itself demands equality of what cannot be overcommitted.
        equal = bool(fields.request_equals_limit) and can_overcommit(resource)
        request, limit = fields.request or Bounds(), fields.limit or Bounds()
        return cls(request, limit, fields.max_ratio, equal, fields.allow_unequal_up_to)

    @classmethod
    def of_total(cls, fields: TotalFields) -> Self:
        request, limit = fields.request or Range(), fields.limit or Range()
        return cls(Bounds(request.min, request.max), Bounds(limit.min, limit.max), fields.max_ratio)


UNCONSTRAINED = Constraints()


class EffectivePolicy(Struct, frozen=True, eq=False):
    """The policy for one container, or for a pod as a whole.

    It is hashed by identity, which makes it cheap in a cache key. Equal copies only miss the cache.
    """

    mode: Mode
    patch: Patching
    containers: dict[str, Constraints]
    pod: dict[str, Constraints]
    qos: tuple[Qos, ...]
    size_limit: Bounds
    exceptions: tuple[PolicyException, ...] = ()
    relaxed_by_baseline: bool = False
    """It would be enforced, if its namespace were not in the baseline."""

    @classmethod
    def of(cls, fields: Fields) -> Self:
        layer = msgspec.convert(fields, Layer, dec_hook=decode_quantity)
        return cls(
            layer.mode or "enforce",
            layer.patch or "defaults",
            {r: Constraints.of_container(r, f) for r, f in (layer.containers or {}).items() if f},
            {r: Constraints.of_total(f) for r, f in (layer.pod or {}).items() if f},
            layer.qos or (),
            (layer.empty_dir and layer.empty_dir.size_limit) or Bounds(),
        )

    def exception_for(self, rule: RuleName) -> PolicyException | None:
        """The exception, if any, under which this rule only warns."""
        for exception in self.exceptions:
            if not exception.rules or rule in exception.rules:
                return exception
        return None

    def largest_learned(self, resource: str) -> Quantity | None:
        """The most that a limit which we supply may grow to. None if it does not grow."""
        own = self.containers.get(resource, UNCONSTRAINED)
        if self.patch != "controllers" or not own.limit.grow_up_to:
            return None
        maxima = own.limit.grow_up_to, own.limit.max, own.request.max if own.equal else None
        return min(filter(None, maxima))

    @property
    def is_exempt(self) -> bool:
        """Disabled, or excepted from every rule. No patch touches it, not even `check --fix`."""
        return self.mode == "disabled" or any(not each.rules for each in self.exceptions)
