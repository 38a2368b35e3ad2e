"""Turns changes to a chart's rendered objects into edits to its values."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

from webhook.builds.build import FieldChange, Planning, describe
from webhook.builds.fields import is_amount, request_and_limit, same_amount
from webhook.builds.helm.markers import KeysByField, RenderedField, ValuesKey, resources_of
from webhook.builds.helm.values import overrides
from webhook.builds.programs import in_parallel
from webhook.errors import InputError
from webhook.kube.decoding import value_at
from webhook.kube.edit import Edit
from webhook.kube.quantity import Quantity, QuantityError
from webhook.manifests.editor import NULL, apply_edits
from webhook.text import FieldPath, dotted

if TYPE_CHECKING:
    from webhook.builds.helm.chart import RenderedChart


def plan_chart_edits(plan: Planning, changes: Sequence[FieldChange]) -> None:
    by_chart: dict[RenderedChart, list[FieldChange]] = defaultdict(list)
    for change in changes:
        by_chart[cast("RenderedChart", change.rendering)].append(change)
    list(in_parallel(lambda chart: chart.prepare(), by_chart))
    in_defaults: dict[str, list[Edit]] = defaultdict(list)
    for chart in sorted(by_chart, key=lambda chart: not chart.values.has_only_defaults):
        values, failure = chart.values, plan.failed.get(chart.build)
        if failure and values.has_only_defaults:
            plan.unfixed.append(failure)
            continue
        edits, shared = _edits(plan, chart, by_chart[chart]), in_defaults[chart.build.folder]
        if values.has_only_defaults:
            shared += edits
        else:  # What it will inherit need not be written twice.
            edits = [e for e in edits if e not in shared or value_at(values.given, e.path)]
        plan.edits += [(values.target.place, [edit]) for edit in edits]


def _edits(plan: Planning, rendering: "RenderedChart", changes: list[FieldChange]) -> list[Edit]:
    """Each change goes to the key that feeds its field.

    If that key is shared with a field that must not get the same value, the container moves to an
    empty key of its own. If it has none, the change is given up.
    """
    wanted = {RenderedField(change.found.place, change.field): change for change in changes}
    moved: set[RenderedField] = set()
    while obstacles := (attempt := _Attempt(rendering, wanted, moved)).obstacles():
        if movable := {resources_of(at) for at in obstacles} - moved:
            moved |= movable
            continue
        for at, error in obstacles.items():
            if at in wanted:
                plan.unfixed.append(error)
            for path in request_and_limit(at.path):
                wanted.pop(RenderedField(at.place, path), None)
    plan.changes += wanted.values()
    return list(attempt.source_edits())


class _Attempt:
    """One choice of a values key for each change.

    `moved` has the `resources` of the containers that are to use an empty key of their own.
    """

    def __init__(
        self,
        rendering: "RenderedChart",
        changes: dict[RenderedField, FieldChange],
        moved: set[RenderedField],
    ) -> None:
        self._rendering = rendering
        self._objects = rendering.objects
        self._values = self._rendering.values
        self._changes = changes
        keys = self._rendering.keys
        changed = set(map(resources_of, changes))
        self._keys = keys.now | {
            at: key for at, key in keys.once_filled.items() if resources_of(at) in moved & changed
        }
        self._fields_by_key: dict[FieldPath, list[RenderedField]] = defaultdict(list)
        for at, key in (*self._keys.items(), *keys.once_filled.items()):
            self._fields_by_key[key.path].append(at)
        # Filling an empty key turns off the preset or default behind it, so all of that is written.
        self._implied: dict[RenderedField, KeysByField] = defaultdict(dict)
        for at, key in self._keys.items():
            if resources_of(at) in changed and self._is_in_empty_block(at, key):
                self._implied[resources_of(at)][at] = key

    def obstacles(self) -> dict[RenderedField, InputError]:
        """The changes that cannot be made with these keys, and why."""
        found = ((at, self._obstacle(at)) for at in self._changes)
        return {at: error for at, error in found if error}

    def source_edits(self) -> Iterator[Edit]:
        written = {at: key for change in self._changes for at, key in self._writes(change).items()}
        edits = [Edit(key.path, self._as_written(at, key)) for at, key in written.items()]
        for edit in overrides(self._values.merged, apply_edits(self._values.merged, edits)):
            if edit.value is None and value_at(self._values.inherited, edit.path) is not None:
                edit.value = NULL  # Only an explicit null removes a value that is inherited.
            yield edit

    def _writes(self, at: RenderedField) -> KeysByField:
        """Every field whose key must be written in order to change this one."""
        return self._implied[resources_of(at)] | {at: self._keys[at]}

    def _obstacle(self, at: RenderedField) -> InputError | None:
        if at not in self._keys:
            return self._no_key_error(at)
        for own, key in self._writes(at).items():
            if cause := self._why_not_written(own, key):
                position = self._rendering.locate(own.place, own.path)
                return InputError(f"{dotted(key.path)} {cause}", position.file, position.line)
        return None

    def _no_key_error(self, at: RenderedField) -> InputError:
        if at.path[-3] == "resources" and resources_of(at) not in map(resources_of, self._keys):
            at = resources_of(at)
        if failure := self._rendering.keys.failure:
            cause = (
                f"the key for {self._describe(at)} could not be found with marker values: {failure}"
            )
        else:
            cause = f"the template hard-codes or omits {self._describe(at)}; no values key sets it"
        position = self._rendering.in_template(self._objects[at.place], at.path)
        return InputError(cause, position.file, position.line)

    def _why_not_written(self, at: RenderedField, key: ValuesKey) -> str | None:
        amount = self._wanted(at)
        values = self._values
        is_in_subchart = key.path[:1] in values.charts and value_at(values.inherited, key.path)
        if amount is None and is_in_subchart and values.has_only_defaults:
            return "is set by a subchart, and Helm 4 removes it only for a null in a --values file"
        if amount is not None and self._as_written(at, key) is None:
            return f"counts in {key.unit}, so it cannot hold {amount}"
        for other in self._fields_by_key[key.path]:
            if not same_amount(self._wanted(other), amount):
                need = "needs another value" if is_amount(other.path) else "would change with it"
                return f"sets {self._describe(at)}, but also {self._describe(other)}, which {need}"
        return None

    def _is_in_empty_block(self, at: RenderedField, key: ValuesKey) -> bool:
        return key.path[-2:] == at.path[-2:] and not value_at(self._values.merged, key.path[:-2])

    def _wanted(self, at: RenderedField) -> Any:
        """The value that the field should have after the fix, whether or not it changes."""
        if at in self._changes:
            return self._changes[at].value
        return value_at(self._objects[at.place].value, at.path)

    def _as_written(self, at: RenderedField, key: ValuesKey) -> Any:
        """The value that makes the template print the wanted amount, or None if there is none."""
        amount = self._wanted(at)
        if amount is None or not key.unit:
            return amount
        try:
            number, rest = divmod(Quantity.parse(amount), Quantity.parse(f"1{key.unit}"))
        except QuantityError:
            return None
        if rest:
            return None
        return str(number) if isinstance(value_at(self._values.merged, key.path), str) else number

    def _describe(self, at: RenderedField) -> str:
        return describe(self._objects[at.place], at.path)
