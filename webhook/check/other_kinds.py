"""Objects and files that may lead to pods, but are not workloads that the policy covers."""

import re
from collections.abc import Iterator
from typing import Any

from webhook.builds.fields import children, mapping_at
from webhook.builds.repository import CONFIG_FILE
from webhook.builds.sources import (
    DEPLOYERS,
    is_helmfile,
    is_template,
    looks_like_manifest,
    sets_resources,
)
from webhook.manifests.objects import Object
from webhook.text import FieldPath, dotted, printable

_POD_SPEC_LISTS = ("containers", "initContainers")
_OTHER_KEYS = ("container", "steps", "sidecars")
DEPLOYING_KINDS = (
    *DEPLOYERS,
    ("helm.cattle.io", "HelmChart"),
    ("helm.fluxcd.io", "HelmRelease"),
    ("helm.crossplane.io", "Release"),
    ("argoproj.io", "ApplicationSet"),
    ("fluxcd.controlplane.io", "ResourceSet"),
)
_OPERATOR_KEYS = {"image", "imageName", "replicas", "instances"}
_NOT_OPERATORS = (".k8s.io", ".toolkit.fluxcd.io")
_PLAIN_WORD = re.compile(r"[A-Za-z][A-Za-z0-9]{0,62}")


def unchecked_cause(found: Object, *, has_fragments: bool) -> str | None:
    """What to tell the user, if the object may make pods or deploys something else."""
    if (found.group, found.kind) in DEPLOYING_KINDS:
        if found.kind == "ResourceSet":
            return "the objects of this ResourceSet are not generated"
        if has_fragments:
            return (
                f"the chart of this {found.kind} is not rendered; only its `resources` are checked"
            )
        if found.kind == "ApplicationSet":
            return "the Applications of this ApplicationSet are not generated"
        return f"what this {found.kind} deploys is kept elsewhere; check that with the same values"
    if found.group == "apiextensions.k8s.io":
        return None
    holders = set(_container_holders(found.value, ()))
    if not holders:
        is_custom = "." in found.group and not found.group.endswith(_NOT_OPERATORS)
        if (
            is_custom
            and not has_fragments
            and _OPERATOR_KEYS & mapping_at(found.value, "spec").keys()
        ):
            return f"this {printable(found.kind[:80])} may make pods, and sets no `resources`"
        return None
    cause = f"this {printable(found.kind[:80])} holds containers"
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


def other_tool(name: str, data: bytes) -> str | None:
    """Why a file that a search found is not read, if it takes a program that we do not run."""
    if name.endswith(".jsonnet"):
        return "Jsonnet is not rendered; pipe its output to `plimsoll check -`"
    if is_helmfile(name, data):
        return "a helmfile is not rendered; pipe `helmfile template` to `plimsoll check -`"
    if is_template(name) and looks_like_manifest(data):
        return "a template is not rendered; pipe its output to `plimsoll check -`"
    return None


def unused_values(name: str, data: bytes) -> str | None:
    if "compose" in name.rpartition("/")[2] or not sets_resources(data):
        return None
    return f"it sets resources, but no build uses it; name its chart in {CONFIG_FILE}"


def may_make_pods(name: str, data: bytes) -> bool:
    """Going by its text."""
    if not looks_like_manifest(data):
        return bool(other_tool(name, data) or unused_values(name, data))
    return any(word.encode() in data for word in ("ontainers", *dict(DEPLOYING_KINDS)))


def _container_holders(value: Any, path: FieldPath) -> Iterator[FieldPath]:
    """The path of each mapping that has containers directly in it."""
    for key, inner in children(value):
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
