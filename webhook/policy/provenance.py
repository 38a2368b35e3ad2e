"""Which layer of the policy each of a container's settings comes from."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from webhook.policy.layers import Fields, layer_of, merge
from webhook.policy.policy import Policy
from webhook.policy.presets import preset


class FieldSource(Struct):
    field: str
    value: Any
    """None where a layer unset it."""
    source: str


def entry_name(section: str, index: int, name: str | None) -> str:
    """`overrides[0] (mesh-proxy)`."""
    return f"{section}[{index}] ({name})" if name else f"{section}[{index}]"


def trace(policy: Policy, overrides: Sequence[int]) -> list[FieldSource]:
    """Every field that is in force under these overrides, or that one of the layers unset."""
    layers = [
        (f"preset {policy.preset}", preset(policy.preset)),
        ("policy", layer_of(policy.written)),
        *((_override_name(policy, index), policy.layers[index]) for index in overrides),
    ]
    merged: Fields = {}
    settings: dict[str, FieldSource] = {}
    for source, layer in layers:
        merged = merge(merged, layer)
        written, values = dict(_leaves(layer)), dict(_leaves(merged))
        for field in settings | values:
            value = values.get(field)
            if field in written or field not in settings or settings[field].value != value:
                settings[field] = FieldSource(field, value, source)
    return sorted(settings.values(), key=lambda setting: ("." in setting.field, setting.field))


def _override_name(policy: Policy, index: int) -> str:
    own = index - len(policy.preset_overrides)
    if own < 0:
        return f"preset {policy.preset} ({policy.preset_overrides[index].name})"
    return entry_name("overrides", own, policy.overrides[own].name)


def _leaves(fields: Fields, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
