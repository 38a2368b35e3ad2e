"""LimitRanges: the defaults and bounds that the API server applies in a namespace."""

from typing import Any

import msgspec
from msgspec import Struct

from webhook.errors import InputError
from webhook.kube.pod import Metadata
from webhook.kube.quantity import Quantity, QuantityError
from webhook.kube.sizes import Amounts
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


class _Item(Struct, rename="camel"):
    type: str | None = None
    min: dict[str, Any] | None = None
    max: dict[str, Any] | None = None
    default: dict[str, Any] | None = None
    default_request: dict[str, Any] | None = None
    max_limit_request_ratio: dict[str, Any] | None = None


class _Spec(Struct):
    limits: list[_Item] | None = None


class _Written(Struct):
    metadata: Metadata | None = None
    spec: _Spec | None = None


def read_limit_range(value: object) -> LimitRange:
    """Read a LimitRange object, filling in its defaults as the API server does."""
    try:
        written = msgspec.convert(value, _Written)
    except msgspec.ValidationError as error:
        raise InputError(f"this LimitRange cannot be read: {error}") from error
    items = {item.type: item for item in (written.spec and written.spec.limits) or ()}
    item = items.get("Container", _Item())
    container = _bounds(item)
    limits = container.max | _amounts(item.default)
    return LimitRange(
        name=(written.metadata and written.metadata.name) or "",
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
    amounts = {}
    for resource, value in (values or {}).items():
        try:
            amounts[resource] = Quantity.parse(value)
        except QuantityError as error:
            raise InputError(f"this LimitRange's {quoted(resource)} {error}") from error
    return amounts
