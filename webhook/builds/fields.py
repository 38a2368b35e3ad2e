"""Reading and comparing the fields of objects that are plain data."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from webhook.kube.decoding import value_at
from webhook.kube.quantity import Quantity, QuantityError
from webhook.kube.resources import STANDARD
from webhook.text import FieldPath

SIDE_KEYS = ("requests", "limits")

_VARIABLE = re.compile(r"(?<!\$)\$\{(\w+)(?::?[=-]([^{}]*))?\}")


def mapping_at(value: Any, *path: str | int) -> dict[str, Any]:
    found = value_at(value, path)
    return found if isinstance(found, dict) else {}


def list_at(value: Any, *path: str | int) -> list[Any]:
    found = value_at(value, path)
    return found if isinstance(found, list) else []


def text_at(value: Any, *path: str | int) -> str:
    found = value_at(value, path)
    return found if isinstance(found, str) else ""


def children(value: Any) -> Iterable[tuple[str | int, Any]]:
    """The entries of a mapping, or the items of a list with their indexes."""
    if isinstance(value, dict):
        return value.items()
    return enumerate(value) if isinstance(value, list) else ()


def leaves(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Each scalar at any depth, with its path."""
    if isinstance(value, dict | list):
        for step, child in children(value):
            yield from leaves(child, (*path, step))
    else:
        yield path, value


def same_field_in(other: Any, value: Any, path: FieldPath) -> FieldPath | None:
    """The path in `other` to what `path` leads to in `value`.

    Containers and volumes are matched by name, since a patch lists only some of them. The field
    need not exist in `other`, but its container must.
    """
    steps: list[str | int] = []
    for step in path:
        value = value_at(value, (step,))
        if isinstance(step, int) and (name := text_at(value, "name")):
            names = [text_at(item, "name") for item in list_at(other)]
            if name not in names:
                return None
            step = names.index(name)
        steps.append(step)
        other = value_at(other, (step,))
    return tuple(steps)


def differences(old: Any, new: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
    """The fields that differ. To the API server, null is the same as a missing field."""
    if old == new or (is_amount(path) and same_amount(old, new)):
        return
    if isinstance(old, dict | None) and isinstance(new, dict | None):
        if not (old or new or "resources" in path):
            yield path  # `emptyDir: {}` is not the same as no emptyDir.
        for key in {**(old or {}), **(new or {})}:
            yield from differences(value_at(old, (key,)), value_at(new, (key,)), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (old_item, new_item) in enumerate(zip(old, new, strict=True)):
            yield from differences(old_item, new_item, (*path, index))
    else:
        yield path


def is_amount(path: FieldPath) -> bool:
    """Whether the field is a request, a limit, or the size of an emptyDir."""
    return is_request_or_limit(path) or path[-2:] == ("emptyDir", "sizeLimit")


def is_request_or_limit(path: FieldPath) -> bool:
    return len(path) > 2 and path[-3] == "resources" and path[-2] in SIDE_KEYS


def same_amount(one: Any, other: Any) -> bool:
    """A template may print an amount without its quotes, or in a unit of its own."""
    if one is None or other is None or one == other:
        return bool(one == other)
    try:
        return Quantity.parse(one) == Quantity.parse(other)
    except QuantityError:
        return False


def request_and_limit(path: FieldPath) -> list[FieldPath]:
    """For a request or a limit, the paths of both. For any other field, only its own."""
    if not is_request_or_limit(path):
        return [path]
    return [(*path[:-2], side, path[-1]) for side in SIDE_KEYS]


def resources_in(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Each `resources` mapping, at any depth, that requests or limits CPU, memory or disk."""
    for key, child in children(value):
        amounts = (name for side in SIDE_KEYS for name in mapping_at(child, side))
        if str(key).endswith(("resources", "Resources")) and set(amounts) & set(STANDARD):
            yield (*path, key), child
        else:
            yield from resources_in(child, (*path, key))


def substituted(value: Any, variables: Mapping[str, Any] | None, path: FieldPath = ()) -> Any:
    """A copy with Flux's `${NAME}` and `${NAME:=default}` filled in. Unknown ones stay.

    With no variables at all, only amounts are: nothing but Flux could make those valid.
    """
    if isinstance(value, dict):
        return {key: substituted(each, variables, (*path, key)) for key, each in value.items()}
    if isinstance(value, list):
        return [substituted(each, variables, (*path, i)) for i, each in enumerate(value)]
    if not has_variable(value) or (variables is None and not is_amount(path)):
        return value

    def fill(match: re.Match[str]) -> str:
        name, default = match.groups()
        return str((variables or {}).get(name) or (match[0] if default is None else default))

    text = _VARIABLE.sub(fill, value)
    return int(text) if path[-1] == "replicas" and text.isdecimal() else text


def has_variable(value: Any) -> bool:
    return isinstance(value, str) and "${" in value
