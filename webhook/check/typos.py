"""Misspelt and misplaced keys. The engine would not see them, and would fill in a default.

Only keys that affect resources are checked: the API server validates the rest of the schema.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from webhook.kube.decoding import value_at
from webhook.kube.pod import Pod
from webhook.kube.workloads import WorkloadKind
from webhook.text import FieldError, FieldPath, did_you_mean, listed, quoted, typo_hint

MAX_ERRORS_PER_OBJECT = 20

_CONTAINER_LISTS = ("containers", "initContainers")
_RESOURCE_KEYS = ("limits", "requests", "claims")
_RESOURCE_NAMES = ("cpu", "memory", "ephemeral-storage")
_LIMIT_RANGE_KEYS = ("type", "min", "max", "default", "defaultRequest", "maxLimitRequestRatio")
_WHERE_KEY_BELONGS = {
    "resources": "in a container",
    **dict.fromkeys(_CONTAINER_LISTS, "in the pod's spec"),
    **dict.fromkeys(("limits", "requests"), "under a container's resources"),
    **dict.fromkeys(_RESOURCE_NAMES, "under resources.requests or resources.limits"),
    "sizeLimit": "under emptyDir",
}
_MISSING = "is missing, so there is nothing to check; is it indented wrongly, or is this a patch?"


def in_workload(value: Any, kind: WorkloadKind, pod: Pod | None) -> list[FieldError]:
    """`pod` is what was decoded from `value`, so the types in it are known to be right."""
    path = (*kind.template_path, "spec")
    errors: list[FieldError] = []
    for depth, key in enumerate(path if kind.built_in else ()):
        errors += _suspect_keys(value_at(value, path[:depth]) or {}, path[:depth], (key,))
    if pod and pod.spec:
        errors += islice(_in_pod_spec(value_at(value, path), path, kind), MAX_ERRORS_PER_OBJECT)
    if kind.built_in and not errors and not (pod and pod.spec and pod.spec.containers):
        errors.append(((*path, "containers"), _MISSING))
    return errors


def in_limit_range(value: dict[str, Any]) -> Iterator[FieldError]:
    """Call it only once the LimitRange has been decoded."""
    spec = value.get("spec") or {}
    yield from _unknown_keys(spec, ("spec",), ("limits",))
    for index, item in enumerate(spec.get("limits") or ()):
        yield from _unknown_keys(item, ("spec", "limits", index), _LIMIT_RANGE_KEYS)


def _in_pod_spec(spec: dict[str, Any], path: FieldPath, kind: WorkloadKind) -> Iterator[FieldError]:
    yield from _suspect_keys(spec, path, (*_CONTAINER_LISTS, "resources", "volumes"))
    yield from _unknown_keys(spec.get("resources"), (*path, "resources"), _RESOURCE_KEYS)
    for key in _CONTAINER_LISTS:
        for index, container in enumerate(spec.get(key) or ()):
            at = (*path, key, index)
            # Some controllers, such as Knative's, name the container themselves.
            if not container.get("name") and (kind.built_in or not container.get("image")):
                yield at, 'this container has no name; is there an extra "-"?'
            yield from _suspect_keys(container, at, ("resources", "restartPolicy"))
            yield from _unknown_keys(container.get("resources"), (*at, "resources"), _RESOURCE_KEYS)
    for index, volume in enumerate(spec.get("volumes") or ()):
        at = (*path, "volumes", index)
        yield from _suspect_keys(volume, at, ("emptyDir",))
        if isinstance(empty_dir := volume.get("emptyDir"), dict):
            yield from _suspect_keys(empty_dir, (*at, "emptyDir"), ("sizeLimit", "medium"))
        elif empty_dir is not None:
            yield (*at, "emptyDir"), "must be a mapping, such as {sizeLimit: 1Gi}"


def _suspect_keys(mapping: Any, path: FieldPath, known: tuple[str, ...]) -> list[FieldError]:
    """For a mapping that may have other keys than `known`: only those that look like mistakes."""
    return [((*path, k), cause) for k in mapping if k not in known and (cause := _typo(k, known))]


def _unknown_keys(mapping: Any, path: FieldPath, known: tuple[str, ...]) -> Iterator[FieldError]:
    """For a mapping that may have no other keys than `known`."""
    for key in mapping or ():
        if key not in known:
            hint = did_you_mean(key, known) or f"; use {listed(known, 'or')}"
            yield (*path, key), _typo(key, known) or f"unknown field{hint}"


@lru_cache(maxsize=1024)
def _typo(key: str, known: tuple[str, ...]) -> str | None:
    for intended in (key, f"{key}s"):
        if intended in _WHERE_KEY_BELONGS and intended not in known:
            return f"misplaced field; {quoted(intended)} belongs {_WHERE_KEY_BELONGS[intended]}"
    hint = typo_hint(key, known)
    return f"unknown field{hint}" if hint else None
