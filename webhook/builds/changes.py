"""What a fix should do to rendered objects, and the edits to source files that would do it."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from msgspec import Struct

from webhook.builds.build import Rendering
from webhook.builds.fields import differences, field_at, text_at
from webhook.errors import InputError
from webhook.kube.edit import Edit
from webhook.manifests.editor import apply_edits
from webhook.manifests.objects import Object, SourceLocation
from webhook.text import FieldPath, dotted, quoted


class FieldChange(Struct, eq=False):
    """One amount in one rendered object. A `value` of None removes it."""

    rendering: Rendering
    found: Object
    field: FieldPath
    value: Any


class SourceEdit(Struct):
    place: SourceLocation
    edit: Edit


class Plan(Struct):
    """The edits to make to source files, and the reasons for the changes that were given up."""

    edits: list[SourceEdit] = []
    changes: list[FieldChange] = []
    """What `edits` should do to the rendered objects."""
    unfixed: list[InputError] = []

    @classmethod
    def joined(cls, plans: Iterable[Self]) -> Self:
        whole = cls()
        for plan in plans:
            whole.edits += plan.edits
            whole.changes += plan.changes
            whole.unfixed += plan.unfixed
        return whole


def changes_in(
    rendering: Rendering, place: SourceLocation, edits: Sequence[Edit]
) -> list[FieldChange]:
    """The fields of one rendered object that these edits would change."""
    found = rendering.objects[place]
    new = apply_edits(found.value, edits)
    fields = differences(found.value, new)
    return [FieldChange(rendering, found, field, field_at(new, field)) for field in fields]


def describe(found: Object, field: FieldPath = ()) -> str:
    """Such as `resources.limits.cpu of "app" in Deployment api`."""
    subject = f"{found.kind} {text_at(found.value, 'metadata', 'name')}".rstrip()
    for depth, step in enumerate(field, 1):
        name = text_at(found.value, *field[:depth], "name")
        if isinstance(step, int) and name and field[depth:]:
            return f"{dotted(field[depth:])} of {quoted(name)} in {subject}"
    return f"{dotted(field)} of {subject}" if field else subject
