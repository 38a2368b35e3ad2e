"""Proves edits by rendering a copy: only the intended amounts differ, and nothing gets worse."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from webhook.builds.build import Build, FieldChange, Relocate, Rendering, describe
from webhook.builds.copies import copy_of
from webhook.builds.fields import (
    differences,
    has_variable,
    is_amount,
    request_and_limit,
    same_amount,
)
from webhook.builds.programs import in_parallel
from webhook.errors import InputError
from webhook.kube.decoding import value_at
from webhook.manifests.objects import Object
from webhook.text import FieldPath

FindRegression = Callable[[Rendering, Rendering], str | None]
"""Given a build before and after, what the policy would newly object to."""

_CHECKSUM = re.compile(r"[0-9a-f]{8,}")


class Proof:
    def __init__(self, renderings: Sequence[Rendering], find_regression: FindRegression) -> None:
        """`renderings` are of the builds in the run, as they are now."""
        self._in_run = {each.build for each in renderings}
        self._find_regression = find_regression

    def failures(
        self, builds: Sequence[Build], edited: Mapping[str, bytes], changes: Sequence[FieldChange]
    ) -> dict[Build, str]:
        """Of the builds that the edited files reach, those that would go wrong, and how."""
        sources = {each for build in builds for each in build.chain}
        with copy_of((file for build in sources for file in build.files), edited) as relocate:
            found = in_parallel(lambda build: self._failure(build, relocate, changes), builds)
            return {build: cause for build, cause in zip(builds, found, strict=True) if cause}

    def _failure(
        self, build: Build, relocate: Relocate, changes: Sequence[FieldChange]
    ) -> str | None:
        if build.unknown:
            return f"the result is not known: {build.unknown}"
        before = build.try_render()
        if isinstance(before, InputError):
            return None if build.is_optional else f"it does not render as it is: {before.cause}"
        after = build.try_render(relocate)
        if isinstance(after, InputError):
            return f"it would no longer render: {after.cause}"
        if _kinds(before) != _kinds(after):
            return "it would have other objects"
        return self._wrong_field(before, after, changes) or self._find_regression(before, after)

    def _wrong_field(
        self, before: Rendering, after: Rendering, changes: Sequence[FieldChange]
    ) -> str | None:
        """Names a field that did not get its intended value, or that changed unintentionally."""
        new = dict(zip(before.objects, after.objects.values(), strict=True))
        own = [change for change in changes if change.rendering is before]
        for change in own:
            if not same_amount(value_at(new[change.found.place].value, change.field), change.value):
                return f"{describe(change.found, change.field)} is set somewhere else"

        intended = {(change.found.place, change.field) for change in own}
        # A build outside the run inherits from the edited file, as it did before.
        written = [(change.field[-2:], change.value) for change in changes]
        inherited = [] if before.build in self._in_run else written
        unexpected = []
        for index, old, field in _differences(before, after):
            value = value_at(new[old.place].value, field)
            if is_amount(field) and any(
                has_variable(value_at(old.value, each)) for each in request_and_limit(field)
            ):
                return f"{describe(old, field)} would change beside a variable that is not known"
            if not (
                (old.place, field) in intended
                or any(end == field[-2:] and same_amount(value, each) for end, each in inherited)
                or _is_checksum(field, value_at(old.value, field), value)
            ):
                unexpected.append((index, old, field))
        random = _random_fields(before) if unexpected else set()
        for index, old, field in unexpected:
            if (index, field) not in random or is_amount(field):
                return f"{describe(old, field)} would change too"
        return None


def _kinds(rendering: Rendering) -> list[str]:
    return [each.kind for each in rendering.objects.values()]


def _differences(one: Rendering, other: Rendering) -> list[tuple[int, Object, FieldPath]]:
    """Each field that differs, after the index of its object and that object in `one`.

    Objects are paired by their order, since their names may be random.
    """
    pairs = zip(one.objects.values(), other.objects.values(), strict=False)
    return [
        (index, old, field)
        for index, (old, new) in enumerate(pairs)
        for field in differences(old.value, new.value)
    ]


def _random_fields(before: Rendering) -> set[tuple[int, FieldPath]]:
    """What differs with no edit at all: passwords, certificates and times."""
    with suppress(InputError):
        return {(index, field) for index, _, field in _differences(before, before.build.render())}
    return set()


def _is_checksum(field: FieldPath, old: Any, new: Any) -> bool:
    """Charts annotate pods with a hash of their values, which any edit to the values changes."""
    return field[-3:-1] == ("metadata", "annotations") and all(
        _CHECKSUM.fullmatch(str(each)) for each in (old, new)
    )
