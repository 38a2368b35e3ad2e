"""Turns changes to a chart's rendered objects into edits to its values."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from webhook.builds.build import Rendering
from webhook.builds.changes import FieldChange, Plan, SourceEdit, describe
from webhook.builds.fields import field_at, is_amount, request_and_limit, same_amount
from webhook.builds.helm.markers import RenderedField, ValuesKey
from webhook.builds.helm.origins import ChartOrigins
from webhook.builds.helm.values import overrides
from webhook.errors import InputError
from webhook.kube.edit import Edit
from webhook.kube.quantity import Quantity, QuantityError
from webhook.manifests.editor import NULL, apply_edits
from webhook.manifests.objects import SourceLocation
from webhook.text import FieldPath, dotted


def plan_chart_edits(rendering: Rendering, changes: Sequence[FieldChange]) -> Plan:
    return _ChartPlanner(rendering, changes).plan()


class _ChartPlanner:
    def __init__(self, rendering: Rendering, changes: Sequence[FieldChange]) -> None:
        assert isinstance(rendering.origins, ChartOrigins)
        self._rendering = rendering
        self._origins = rendering.origins
        self._values = rendering.origins.values
        self._keys = rendering.origins.keys
        self._changes = {(change.found.place, change.field): change for change in changes}
        self._fields_by_key: dict[FieldPath, list[RenderedField]] = defaultdict(list)
        for at, key in self._keys.items():
            self._fields_by_key[key.path].append(at)

    def plan(self) -> Plan:
        unfixed = []
        # Giving up one change can block another that shares its key.
        while blocked := [(at, error) for at in self._changes if (error := self._obstacle(at))]:
            for (place, field), error in blocked:
                if (place, field) in self._changes:
                    unfixed.append(error)
                for each in request_and_limit(field):
                    self._changes.pop((place, each), None)
        return Plan(list(self._source_edits()), list(self._changes.values()), unfixed)

    def _obstacle(self, at: RenderedField) -> InputError | None:
        """Why a change cannot be made in the values."""
        change, key = self._changes[at], self._keys.get(at)
        found, subject = change.found, describe(change.found, change.field)
        if key is None:
            position = self._origins.in_template(found, change.field)
            if failure := self._origins.failure:
                cause = f"the key for {subject} could not be found with marker values: {failure}"
            else:
                subject = describe(found, change.field[:-2]) if self._is_fixed(at) else subject
                cause = f"the template hard-codes or omits {subject}; no key of the values sets it"
            return InputError(cause, position.file, position.line)
        cause = ""
        for place, field in self._fields_by_key[key.path]:
            if not same_amount(self._wanted((place, field)), change.value):
                other = describe(self._rendering.objects[place], field)
                need = "needs another value" if is_amount(field) else "would change with it"
                cause = f"{dotted(key.path)} sets {subject}, but also {other}, which {need}"
        if change.value is not None and self._as_written(key, change.value) is None:
            cause = f"{dotted(key.path)} counts in {key.unit}, so it cannot hold {change.value}"
        if not cause:
            return None
        position = self._origins.locate(found, change.field)
        return InputError(cause, position.file, position.line)

    def _is_fixed(self, at: RenderedField) -> bool:
        """Whether no key feeds any of this container's resources."""
        return not any(place == at[0] and field[:-2] == at[1][:-2] for place, field in self._keys)

    def _wanted(self, at: RenderedField) -> Any:
        if at in self._changes:
            return self._changes[at].value
        return field_at(self._rendering.objects[at[0]].value, at[1])

    def _source_edits(self) -> Iterator[SourceEdit]:
        merged, target = self._values.merged, self._values.target
        changed = {(place, field[:-2]) for place, field in self._changes}
        edits = []
        for at, key in self._keys.items():
            # Values that come from a preset or a default would be lost once the key is filled.
            is_implicit = is_amount(at[1]) and field_at(merged, key.path) is None
            if at in self._changes or (is_implicit and (at[0], at[1][:-2]) in changed):
                edits.append(Edit(key.path, self._as_written(key, self._wanted(at))))
        for edit in overrides(merged, apply_edits(merged, edits)):
            if edit.value is None and field_at(self._values.inherited, edit.path) is not None:
                # Only an explicit null removes a value that is inherited.
                edit.value = NULL
            yield SourceEdit(SourceLocation(target), edit)

    def _as_written(self, key: ValuesKey, amount: Any) -> Any:
        """The value that makes the template print this amount, or None if there is none."""
        if amount is None or not key.unit:
            return amount
        try:
            number, rest = divmod(Quantity.parse(amount), Quantity.parse(f"1{key.unit}"))
        except QuantityError:
            return None
        if rest:
            return None
        return str(number) if isinstance(field_at(self._values.merged, key.path), str) else number
