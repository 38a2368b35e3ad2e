"""Objects that lead to pods, but whose kind the policy does not cover."""

import re
from collections.abc import Iterator
from typing import Any

from webhook.manifests.objects import Object
from webhook.text import FieldPath, dotted, printable

_POD_SPEC_LISTS = ("containers", "initContainers")
_OTHER_KEYS = ("container", "steps", "sidecars")
_DEPLOY_FROM_ELSEWHERE = (
    ("helm.toolkit.fluxcd.io", "HelmRelease"),
    ("helm.cattle.io", "HelmChart"),
    ("argoproj.io", "Application"),
    ("argoproj.io", "ApplicationSet"),
)
_PLAIN_WORD = re.compile(r"[A-Za-z][A-Za-z0-9]{0,62}")


def unchecked_note(found: Object) -> str | None:
    """What to tell the user, if the object holds containers or deploys something else."""
    if (found.group, found.kind) in _DEPLOY_FROM_ELSEWHERE:
        return (
            f"not checked: what this {found.kind} deploys is kept elsewhere; "
            "check that chart or folder, with the same values"
        )
    if found.group == "apiextensions.k8s.io":
        return None
    holders = set(_container_holders(found.value, ()))
    if not holders:
        return None
    cause = f"not checked: this {printable(found.kind[:80])} holds containers"
    *template, last = next(iter(holders)) or ("",)
    is_plain = all(_PLAIN_WORD.fullmatch(str(word)) for word in (found.kind, *template))
    if len(holders) == 1 and template and last == "spec" and is_plain and "." in found.group:
        cause += (
            f"; to check it, add to the policy's `workloads`: {{group: {printable(found.group)}, "
            f"kind: {found.kind}, resource: {_plural(found.kind)}, "
            f"template: {dotted(tuple(template))}}} (`kubectl api-resources` confirms the resource)"
        )
    else:
        cause += ", but not as one pod template, so only its pods are checked, at admission"
    return cause


def _container_holders(value: Any, path: FieldPath) -> Iterator[FieldPath]:
    """The path of each mapping that has containers directly in it."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if not isinstance(inner, dict | list) or (not path and key in ("metadata", "status")):
            continue
        if _are_containers(key, inner):
            yield path
        else:
            yield from _container_holders(inner, (*path, key))


def _are_containers(key: object, value: Any) -> bool:
    if key not in _POD_SPEC_LISTS and key not in _OTHER_KEYS:
        return False
    fields = {"image", "name", "resources"} if key in _POD_SPEC_LISTS else {"image"}
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, dict) and not fields.isdisjoint(item) for item in items)


def _plural(kind: str) -> str:
    """As Kubernetes' own tools form it."""
    name = kind.lower()
    if re.search("[^aeiou]y$", name):
        return f"{name[:-1]}ies"
    return f"{name}es" if name.endswith(("s", "x", "ch", "sh")) else f"{name}s"
