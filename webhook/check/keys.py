"""Misspelt and misplaced keys. The engine would not see them, and would fill in a default.

Only keys that bear on resources are looked at: the rest of the schema is the API server's to know.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from webhook.text import FieldError, FieldPath, did_you_mean, listed, quoted, typo_hint

_SIDES = ("limits", "requests")
_AMOUNTS = ("cpu", "memory", "ephemeral-storage")
_LIMIT_ITEM = ("type", "min", "max", "default", "defaultRequest", "maxLimitRequestRatio")
_HOMES = {
    "resources": "in a container",
    **dict.fromkeys(("containers", "initContainers"), "in the pod's spec"),
    **dict.fromkeys(_SIDES, "under a container's resources"),
    **dict.fromkeys(_AMOUNTS, "under resources.requests or resources.limits"),
    "sizeLimit": "under emptyDir",
}


def wrapper_problems(value: Any, template: FieldPath) -> Iterator[FieldError]:
    """In each mapping from the top of a built-in workload down to its pod."""
    for depth, step in enumerate((*template, "spec")):
        if not isinstance(value, dict):
            return
        yield from _strays(value, template[:depth], (str(step),))
        value = value.get(step)


def pod_problems(spec: dict[str, Any], path: FieldPath) -> Iterator[FieldError]:
    """In a pod's spec, whose shape is known to be right."""
    yield from _strays(spec, path, ("containers", "initContainers", "resources", "volumes"))
    yield from _unknown(spec.get("resources"), (*path, "resources"), (*_SIDES, "claims"))
    for group in ("containers", "initContainers"):
        for index, container in enumerate(spec.get(group) or ()):
            at = (*path, group, index)
            if not container.get("name"):
                yield at, "this container has no name; is there a - too many?"
            yield from _strays(container, at, ("resources", "restartPolicy"))
            yield from _unknown(container.get("resources"), (*at, "resources"), (*_SIDES, "claims"))
    for index, volume in enumerate(spec.get("volumes") or ()):
        at = (*path, "volumes", index)
        yield from _strays(volume, at, ("emptyDir",))
        if isinstance(source := volume.get("emptyDir"), dict):
            yield from _strays(source, (*at, "emptyDir"), ("sizeLimit", "medium"))
        elif source is not None:
            yield (*at, "emptyDir"), "must be a mapping, such as {sizeLimit: 1Gi}"


def limit_range_problems(value: dict[str, Any]) -> Iterator[FieldError]:
    """In a LimitRange whose shape is known to be right."""
    spec = value.get("spec") or {}
    yield from _unknown(spec, ("spec",), ("limits",))
    for index, item in enumerate(spec.get("limits") or ()):
        yield from _unknown(item, ("spec", "limits", index), _LIMIT_ITEM)


def _strays(mapping: dict[str, Any], path: FieldPath, ours: tuple[str, ...]) -> list[FieldError]:
    """Of a mapping that has other keys than `ours`."""
    return [((*path, key), cause) for key, cause in _stray_keys(tuple(mapping), ours)]


@lru_cache(maxsize=1024)
def _stray_keys(keys: tuple[str, ...], ours: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(key, cause) for key in keys if key not in ours and (cause := _stray(key, ours))]


def _stray(key: str, ours: tuple[str, ...]) -> str | None:
    for meant in (key, f"{key}s"):
        if meant in _HOMES and meant not in ours:
            return f"misplaced field; {quoted(meant)} belongs {_HOMES[meant]}"
    hint = typo_hint(key, ours)
    return f"unknown field{hint}" if hint else None


def _unknown(
    mapping: dict[str, Any] | None, path: FieldPath, known: tuple[str, ...]
) -> Iterator[FieldError]:
    """Of a mapping that has no other keys than `known`."""
    for key in mapping or ():
        if key not in known:
            hint = did_you_mean(key, known) or f"; use {listed(known, 'or')}"
            yield (*path, key), _stray(key, known) or f"unknown field{hint}"
