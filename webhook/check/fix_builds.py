"""Fixes overlays and charts: plans edits to their sources, and keeps those that are proved."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, partial

from webhook.builds.build import Build, Rendering
from webhook.builds.changes import FieldChange, Plan, changes_in
from webhook.builds.discovery import Discovery
from webhook.builds.helm.chart import Chart
from webhook.builds.helm.edits import plan_chart_edits
from webhook.builds.kustomize.edits import plan_overlay_edits
from webhook.builds.programs import in_parallel
from webhook.builds.proof import Proof
from webhook.check.edited_files import EditedFile, edit_files
from webhook.check.inputs import Inputs
from webhook.check.regressions import find_regression
from webhook.check.report import SourceEdits
from webhook.errors import InputError
from webhook.kube.namespace import Namespace

_ATTEMPTS = 3
"""Edits at the sources; new patches in the overlays that failed; then in those held up by them."""


class _Group:
    """Edited files and the builds that they reach, which are fixed together or not at all."""

    def __init__(self, files: set[str], builds: list[Build]) -> None:
        self.files = files
        self.builds = builds


class BuildFixer:
    def __init__(self, discovery: Discovery, inputs: Inputs, live: Mapping[str, Namespace]) -> None:
        self._discovery = discovery
        self._renderings = inputs.renderings
        self._builds_reading = cache(discovery.builds_reading)
        regression = partial(find_regression, inputs, live)
        self._proof = Proof(list(inputs.renderings.values()), regression)

    def fix(self, edits: Iterable[SourceEdits]) -> tuple[list[list[EditedFile]], list[InputError]]:
        """From edits to rendered objects, the files to save together, and what cannot be fixed."""
        changes: dict[Rendering, list[FieldChange]] = defaultdict(list)
        for place, object_edits in edits:
            rendering = self._renderings[place.document.name]
            changes[rendering] += changes_in(rendering, place, object_edits)
        charts = [each for each in changes if isinstance(each.build, Chart)]
        chart_plans = in_parallel(lambda each: plan_chart_edits(each, changes[each]), charts)
        proved, unfixed = self._fix_charts(Plan.joined(chart_plans))
        in_overlays = [change for each in changes if each not in charts for change in changes[each]]
        more_proved, more_unfixed = self._fix_overlays(in_overlays) if in_overlays else ([], [])
        distinct = {str(error): error for error in (*unfixed, *more_unfixed)}
        return proved + more_proved, list(distinct.values())

    def _fix_charts(self, plan: Plan) -> tuple[list[list[EditedFile]], list[InputError]]:
        proved, failed = self._prove(plan)
        return proved, [
            *plan.unfixed,
            *(error for _, errors in failed for error in errors.values()),
        ]

    def _fix_overlays(
        self, changes: list[FieldChange]
    ) -> tuple[list[list[EditedFile]], list[InputError]]:
        overlays = [each for each in self._renderings.values() if not isinstance(each.build, Chart)]
        changed = {change.rendering.build for change in changes}
        patch_only: set[Build] = set()
        first_errors: dict[Build, InputError] = {}
        for _ in range(_ATTEMPTS):
            plan = plan_overlay_edits(overlays, changes, self._discovery.may_edit, patch_only)
            proved, failed = self._prove(plan)
            retry: set[Build] = set()
            for group, errors in failed:
                first_errors = errors | first_errors
                untried = changed.intersection(group.builds) - patch_only
                retry |= untried.intersection(errors) or untried
            if not retry:
                break
            patch_only |= retry
        return proved, plan.unfixed + [
            first_errors[each] for _, errors in failed for each in errors
        ]

    def _prove(
        self, plan: Plan
    ) -> tuple[list[list[EditedFile]], list[tuple[_Group, dict[Build, InputError]]]]:
        """The files of each group that passes; and for the others, the builds that failed."""
        edits = [(each.place, [each.edit]) for each in plan.edits]
        edited, errors = edit_files(self._discovery.sources.contents, edits)
        groups = self._groups({place.document.name for place, _ in edits})
        failures = {b: error for error in errors for b in self._builds_reading(error.file or "")}
        builds = [
            b for each in groups if failures.keys().isdisjoint(each.builds) for b in each.builds
        ]
        causes = self._proof.failures(builds, {e.name: e.after for e in edited}, plan.changes)
        for build, cause in causes.items():
            name = next(e.name for e in edited if build in self._builds_reading(e.name))
            failures[build] = InputError(f"left as it is, because in {build.name} {cause}", name)
        proved, failed = [], []
        for group in groups:
            if own := {build: failures[build] for build in group.builds if build in failures}:
                failed.append((group, own))
                continue
            proved.append([file for file in edited if file.name in group.files])
            fixes = {c.found.place for c in plan.changes if c.rendering.build in group.builds}
            for file in proved[-1]:
                file.fixes = fixes
        return proved, failed

    def _groups(self, files: set[str]) -> list[_Group]:
        groups: list[_Group] = []
        for file in sorted(files):
            new = _Group({file}, self._builds_reading(file))
            for other in [each for each in groups if not set(each.builds).isdisjoint(new.builds)]:
                groups.remove(other)
                new = _Group(
                    other.files | new.files, list(dict.fromkeys(other.builds + new.builds))
                )
            groups.append(new)
        return groups
