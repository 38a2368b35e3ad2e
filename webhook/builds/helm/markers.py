"""Finds which key of a chart's values feeds which field, by giving each key a marker value."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from webhook.builds.build import Rendering
from webhook.builds.fields import SIDE_KEYS, children, is_amount, leaves, same_field_in
from webhook.builds.helm.templates import template_of
from webhook.builds.helm.values import ChartValues, overrides
from webhook.errors import InputError
from webhook.kube.decoding import value_at
from webhook.kube.edit import Edit
from webhook.kube.resources import STANDARD
from webhook.manifests.editor import apply_edits
from webhook.manifests.objects import Object, SourceLocation
from webhook.text import FieldPath, dotted

RenderWith = Callable[[Sequence[str], bytes], Rendering]
"""Renders the chart with more flags for helm, and its standard input."""


class RenderedField(NamedTuple):
    """One field of one rendered object."""

    place: SourceLocation
    path: FieldPath


# Helm prints a number from a million up with an exponent.
_FIRST_MARKER = 731_000
_MARKER = re.compile(r"(?<![\w.])(7\d{5})(?!\d)([A-Za-z]*)")
_AMOUNT = re.compile(r"[\d.]+([A-Za-z]{0,2})")
_ABOUT_RESOURCES = re.compile(r"mem|cpu|storage|limit|request|size|resource", re.IGNORECASE)


class ValuesKey(Struct, frozen=True):
    path: FieldPath
    unit: str = ""
    """What the template prints after the value, as in `{{ .Values.megabytes }}Mi`."""


KeysByField = dict[RenderedField, ValuesKey]


class ChartKeys(Struct):
    """A chart may prefer a container's own key to a shared one, but only if it is not empty."""

    now: KeysByField = {}
    """Which key feeds each field with the values as they are."""
    once_filled: KeysByField = {}
    """Which key would feed each field if no key were empty."""
    failure: InputError | None = None
    """Why no key is known, if the chart rejects every marker."""


def resources_of(at: RenderedField) -> RenderedField:
    """The `resources` field that holds a request or a limit."""
    return RenderedField(at.place, at.path[:-2])


def find_keys(rendering: Rendering, values: ChartValues, render_with: RenderWith) -> ChartKeys:
    """Usually takes one or two renders."""
    merged = values.merged
    blocks = list(_resource_blocks(merged))
    filled = [key for key in blocks if any(leaves(value_at(merged, key) or {}))]
    # Ever wider sets of keys to mark: those with a value, the empty ones too, and absent ones too.
    in_use = [*_keys_in(filled, merged), *_other_amounts(merged)]
    declared = [*in_use, *_keys_in(blocks, merged)]
    guessed = [*declared, *_keys_in(list(_undeclared_blocks(values)), merged)]

    def probe(keys: list[FieldPath], flags: Sequence[str] = ()) -> KeysByField:
        markers = _markers(keys, merged)
        marked = apply_edits(merged, [Edit(key, marker) for key, marker in markers.items()])
        file = msgspec.json.encode(apply_edits({}, list(overrides(merged, marked))))
        return dict(_read_markers(rendering, render_with([*flags, "--values=-"], file), markers))

    found: KeysByField = {}
    if filled:
        with suppress(InputError):
            found = probe(in_use)
    fed = set(map(resources_of, found))
    if fed.issuperset(_resources_fields(rendering)) and len(filled) == len(blocks):
        return ChartKeys(found)
    # The flag came with Helm 3.16, and a guessed key may upset a schema or a template.
    for keys, flags in ((guessed, ["--skip-schema-validation"]), (guessed, []), (declared, [])):
        try:
            more = probe(keys, flags)
        except InputError as error:
            failure = error
            continue
        remaining = {at: key for at, key in more.items() if resources_of(at) not in fed}
        return ChartKeys(remaining | found, more)
    return ChartKeys(found, failure=None if found else failure)


def _mappings(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Each mapping, and each null that could be one."""
    if isinstance(value, dict | None):
        yield path, value
    for step, child in children(value):
        yield from _mappings(child, (*path, step))


def _resource_blocks(values: Any) -> Iterator[FieldPath]:
    """The keys that hold requests and limits, or are empty and named as if they could."""
    for path, mapping in _mappings(values):
        if mapping:
            sides = [mapping[side] for side in SIDE_KEYS if side in mapping]
            if sides and all(isinstance(side, dict | None) for side in sides):
                yield path
        elif path and path[-1] not in SIDE_KEYS and "resources" in dotted(path[-2:]).lower():
            yield path


def _undeclared_blocks(values: ChartValues) -> Iterator[FieldPath]:
    """Many charts leave `resources` commented out, at the top or beside an image."""
    for path, mapping in _mappings(values.merged):
        is_component = mapping is not None and (path in values.charts or "image" in mapping)
        if is_component and "resources" not in mapping:
            yield (*path, "resources")


def _keys_in(blocks: list[FieldPath], values: Any) -> Iterator[FieldPath]:
    """The key of each request and limit that these blocks have, or could have."""
    for block in blocks:
        for side in SIDE_KEYS:
            written = value_at(values, (*block, side)) or {}
            for name in (*STANDARD, *written):
                if not isinstance(written.get(name), dict | list):
                    yield (*block, side, name)


def _other_amounts(values: Any) -> Iterator[FieldPath]:
    """Single values, such as `memoryLimit: 1Gi`, and the sizes of emptyDir volumes."""
    for path, value in leaves(values):
        is_named = _ABOUT_RESOURCES.search(dotted(path[-2:]))
        if path[-1:] == ("sizeLimit",) or (is_named and _AMOUNT.fullmatch(str(value))):
            yield path
    for path, mapping in _mappings(values):
        if path[-1:] == ("emptyDir",) and mapping == {}:
            yield (*path, "sizeLimit")


def _markers(keys: list[FieldPath], values: Any) -> dict[FieldPath, int | str]:
    """A unique value for each key. It keeps the old type and unit, so templates still work."""
    markers: dict[FieldPath, int | str] = {}
    for number, key in enumerate(dict.fromkeys(keys), _FIRST_MARKER):
        old = value_at(values, key)
        if amount := _AMOUNT.fullmatch(str(old)):
            markers[key] = f"{number}{amount[1]}" if isinstance(old, str) else number
        else:
            markers[key] = f"{number}{'m' if key[-1] == 'cpu' else 'Mi'}"
    return markers


def _read_markers(
    rendering: Rendering, marked: Rendering, markers: dict[FieldPath, int | str]
) -> Iterator[tuple[RenderedField, ValuesKey]]:
    """Each field of `rendering` that holds a marker in `marked`, with that marker's key."""
    keys, originals = dict(enumerate(markers, _FIRST_MARKER)), _by_template(rendering)
    for identity, found in _by_template(marked).items():
        if not (original := originals.get(identity)):
            continue
        for path, value in leaves(found.value):
            marker = _MARKER.search(str(value))
            if not (marker and (key := keys.get(int(marker[1])))):
                continue
            field = same_field_in(original.value, found.value, path)
            if field and value_at(original.value, field) != value:
                unit = marker[0].removeprefix(str(markers[key])) if is_amount(field) else ""
                yield RenderedField(original.place, field), ValuesKey(key, unit)


def _by_template(rendering: Rendering) -> dict[object, Object]:
    """Identifies objects by template, kind and order, since their names may be random."""
    counts: Counter[object] = Counter()
    objects: dict[object, Object] = {}
    for found in rendering.objects.values():
        group = template_of(found.place.document), found.kind
        counts[group] += 1
        objects[group, counts[group]] = found
    return objects


def _resources_fields(rendering: Rendering) -> Iterator[RenderedField]:
    """The `resources` field of every container, whether or not it is set."""
    for found in rendering.objects.values():
        if found.kind != "CustomResourceDefinition":
            for path, _ in _mappings(found.value):
                if path[-2:-1] in (("containers",), ("initContainers",)):
                    yield RenderedField(found.place, (*path, "resources"))
