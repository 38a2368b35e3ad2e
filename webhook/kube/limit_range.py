"""LimitRanges: the defaults and bounds that the API server applies in a namespace."""

from typing import Any

from msgspec import Struct

from webhook.errors import InputError
from webhook.kube.decoding import decode_object
from webhook.kube.meta import KubeObject
from webhook.kube.pod_resources import Amounts
from webhook.kube.quantity import Quantity, QuantityError
from webhook.kube.resources import Side
from webhook.text import quoted


class LimitBounds(Struct, frozen=True):
    min: Amounts = {}
    max: Amounts = {}
    max_ratio: Amounts = {}


class LimitRange(Struct, frozen=True, eq=False):
    """Compared by identity, so that it can be part of a cache's key at no cost."""

    name: str
    default_requests: Amounts
    default_limits: Amounts
    container: LimitBounds
    pod: LimitBounds

    def defaults(self, side: Side) -> Amounts:
        return self.default_requests if side == "request" else self.default_limits


class _Item(Struct, rename="camel"):
    type: str | None = None
    min: dict[str, Any] | None = None
    max: dict[str, Any] | None = None
    default: dict[str, Any] | None = None
    default_request: dict[str, Any] | None = None
    max_limit_request_ratio: dict[str, Any] | None = None


class _Spec(Struct):
    limits: list[_Item] | None = None


class _Written(KubeObject):
    spec: _Spec | None = None


def read_limit_range(value: object) -> LimitRange:
    """Read a LimitRange, as plain data or `Raw`, filling in its defaults as the API server does."""
    written = decode_object(value, _Written, "LimitRange")
    items = {item.type: item for item in (written.spec and written.spec.limits) or ()}
    item = items.get("Container", _Item())
    container = _bounds(item)
    limits = container.max | _amounts(item.default)
    return LimitRange(
        name=written.name,
        default_requests=container.min | limits | _amounts(item.default_request),
        default_limits=limits,
        container=container,
        pod=_bounds(items.get("Pod", _Item())),
    )


def _bounds(item: _Item) -> LimitBounds:
    return LimitBounds(
        _amounts(item.min), _amounts(item.max), _amounts(item.max_limit_request_ratio)
    )


def _amounts(values: dict[str, Any] | None) -> Amounts:
    return read_amounts_of("LimitRange", values)


def read_amounts_of(kind: str, values: dict[str, Any] | None) -> Amounts:
    """`kind` names the object in an error."""
    amounts = {}
    for resource, value in (values or {}).items():
        try:
            amounts[resource] = Quantity.parse(value)
        except QuantityError as error:
            raise InputError(f"this {kind}'s {quoted(resource)} {error}") from error
    return amounts
