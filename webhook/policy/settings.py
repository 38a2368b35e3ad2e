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
    Range,
    ResourceFields,
    RuleName,
    TotalFields,
    Waiver,
    decode_quantity,
)
from webhook.policy.layers import Fields

MODES: tuple[Mode, ...] = ("disabled", "audit", "warn", "enforce")
"""From the most lenient to the strictest."""


class Wants(Struct, frozen=True):
    """What is asked of one resource. Its defaults are not yet bent to fit."""

    request: Bounds = Bounds()
    limit: Bounds = Bounds()
    max_ratio: Quantity | None = None
    equal: bool = False

    def on(self, side: Side) -> Bounds:
        return self.request if side == "request" else self.limit

    @property
    def needs_limit(self) -> bool:
        return self.equal or self.limit.presence == "required"

    @classmethod
    def of_container(cls, resource: str, fields: ResourceFields) -> Self:
        # Kubernetes itself demands equality of what cannot be overcommitted.
        equal = bool(fields.request_equals_limit) and can_overcommit(resource)
        return cls(fields.request or Bounds(), fields.limit or Bounds(), fields.max_ratio, equal)

    @classmethod
    def of_total(cls, fields: TotalFields) -> Self:
        request, limit = fields.request or Range(), fields.limit or Range()
        return cls(Bounds(request.min, request.max), Bounds(limit.min, limit.max), fields.max_ratio)


NOTHING = Wants()


class Settings(Struct, frozen=True, eq=False):
    """Compared by identity, so that it can be part of a cache's key at no cost."""

    mode: Mode
    patch: Patching
    containers: dict[str, Wants]
    pod: dict[str, Wants]
    qos: tuple[Qos, ...]
    size_limit: Bounds
    waivers: tuple[Waiver, ...] = ()
    held_by_baseline: bool = False
    """It would be enforced, but for the baseline."""

    @classmethod
    def of(cls, fields: Fields) -> Self:
        layer = msgspec.convert(fields, Layer, dec_hook=decode_quantity)
        return cls(
            layer.mode or "enforce",
            layer.patch or "defaults",
            {r: Wants.of_container(r, f) for r, f in (layer.containers or {}).items() if f},
            {r: Wants.of_total(f) for r, f in (layer.pod or {}).items() if f},
            layer.qos or (),
            (layer.empty_dir and layer.empty_dir.size_limit) or Bounds(),
        )

    def waiver_of(self, rule: RuleName) -> Waiver | None:
        """The exception, if any, under which this rule only warns."""
        for waiver in self.waivers:
            if not waiver.rules or rule in waiver.rules:
                return waiver
        return None

    @property
    def left_alone(self) -> bool:
        """No patch may touch it, not even `check --fix`."""
        return self.mode == "disabled" or (
            bool(self.waivers) and any(not waiver.rules for waiver in self.waivers)
        )
