"""Merging one layer of a policy over another. Layers are plain data, so null can mean "unset"."""

from typing import Any

from webhook.kube.quantity import Quantity

Fields = dict[str, Any]

_LAYERED = ("mode", "patch", "containers", "pod", "qos", "emptyDir")


def layer_of(written: Fields) -> Fields:
    """The part of a spec or an override that is merged over the layers before it."""
    return {key: written[key] for key in _LAYERED if key in written}


def merge(under: Fields, over: Fields) -> Fields:
    """Both layers, field by field. Neither argument is changed."""
    merged = _merge(under, over)
    for resource, written in (over.get("containers") or {}).items():
        if written:
            _follow_newer_default(merged["containers"][resource], written)
    return merged


def _merge(under: Fields, over: Fields) -> Fields:
    merged = dict(under)
    for key, value in over.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            merged[key] = _merge(under.get(key, {}), value)
        else:
            merged[key] = value
    return merged


def _default(fields: Fields, side: str) -> Any:
    return (fields.get(side) or {}).get("default")


def _follow_newer_default(merged: Fields, written: Fields) -> None:
    """Where a layer writes one side's default, the other side's inherited one gives way to it."""
    request, limit = _default(merged, "request"), _default(merged, "limit")
    if request is None or limit is None:
        return
    if merged.get("requestEqualsLimit") or Quantity.parse(request) > Quantity.parse(limit):
        for side, other in (("request", "limit"), ("limit", "request")):
            if _default(written, side) is not None and _default(written, other) is None:
                merged[other] = {**merged[other], "default": _default(written, side)}
