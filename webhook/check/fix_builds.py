"""Fixes overlays and charts: plans edits to their sources, and keeps those that are proved."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, partial

from msgspec import Struct

from webhook.builds.build import Build, FieldChange, Rendering, SourcePlan, changes_in
from webhook.builds.discovery import Discovery
from webhook.builds.helm.chart import Chart
from webhook.builds.helm.edits import plan_chart_edits
from webhook.builds.kustomize.edits import plan_overlay_edits
from webhook.builds.programs import in_parallel
from webhook.builds.proof import Proof
from webhook.check.edited_files import EditedFile, edit_files
from webhook.check.inputs import Inputs
from webhook.check.report import CheckReport, check_workloads
from webhook.engine.decision import Decision
from webhook.errors import InputError
from webhook.kube.namespace import Namespace
from webhook.manifests.objects import SourceEdits

_ATTEMPTS = 3
"""Edits at the sources; new patches in the overlays that failed; then in those held up by them."""


class _Group(Struct, eq=False):
    """Edited files and the builds that they reach, which are fixed together or not at all."""

    builds: list[Build]
    files: list[EditedFile] = []
    failures: dict[Build, InputError] = {}


class BuildFixer:
    def __init__(self, discovery: Discovery, inputs: Inputs, live: Mapping[str, Namespace]) -> None:
        self._discovery = discovery
        self._renderings = inputs.renderings
        self._builds_reading = cache(discovery.builds_reading)
        regression = partial(_find_regression, inputs, live)
        self._proof = Proof(list(inputs.renderings.values()), regression)

    def fix(self, edits: Iterable[SourceEdits]) -> tuple[list[list[EditedFile]], list[InputError]]:
        """From edits to rendered objects, the files to save together, and what cannot be fixed."""
        changes: dict[Rendering, list[FieldChange]] = defaultdict(list)
        for place, object_edits in edits:
            rendering = self._renderings[place.document.name]
            changes[rendering] += changes_in(rendering, place, object_edits)
        charts = [each for each in changes if isinstance(each.build, Chart)]
        plan = SourcePlan()
        list(in_parallel(lambda each: each.prepare(), charts))
        for chart in charts:
            plan_chart_edits(plan, chart, changes[chart])
        groups, unfixed = self._prove(plan), plan.unfixed
        if in_overlays := [c for each in changes if each not in charts for c in changes[each]]:
            plan, overlay_groups = self._fix_overlays(in_overlays)
            groups += overlay_groups
            unfixed += plan.unfixed
        unfixed += [error for group in groups for error in group.failures.values()]
        distinct = {str(error): error for error in unfixed}
        return [group.files for group in groups if not group.failures], list(distinct.values())

    def _fix_overlays(self, changes: list[FieldChange]) -> tuple[SourcePlan, list[_Group]]:
        overlays = [each for each in self._renderings.values() if not isinstance(each.build, Chart)]
        changed = {change.rendering.build for change in changes}
        patch_only: set[Build] = set()
        first_failures: dict[Build, InputError] = {}
        for _ in range(_ATTEMPTS):
            plan = plan_overlay_edits(overlays, changes, self._discovery.may_edit, patch_only)
            groups = self._prove(plan)
            retry: set[Build] = set()
            for group in (each for each in groups if each.failures):
                # The first failure is about the file that the user would expect to change.
                for build, error in group.failures.items():
                    group.failures[build] = first_failures.setdefault(build, error)
                untried = changed.intersection(group.builds) - patch_only
                retry |= untried.intersection(group.failures) or untried
            if not retry:
                break
            patch_only |= retry
        return plan, groups

    def _prove(self, plan: SourcePlan) -> list[_Group]:
        edited, errors = edit_files(self._discovery.sources.contents, plan.edits)
        groups: list[_Group] = []
        for file in edited:
            _join(groups, _Group(self._builds_reading(file.name), [file]))
        for error in errors:
            builds = self._builds_reading(error.file or "")
            _join(groups, _Group(builds, [], dict.fromkeys(builds, error)))

        builds = [build for group in groups if not group.failures for build in group.builds]
        contents = {file.name: file.after for file in edited}
        causes = self._proof.failures(builds, contents, plan.changes)
        for group in groups:
            fixes = {c.found.place for c in plan.changes if c.rendering.build in group.builds}
            for file in group.files:
                file.fixes = fixes
                for build in self._builds_reading(file.name):
                    if build in causes:
                        cause = f"left as it is, because in {build.name} {causes[build]}"
                        group.failures.setdefault(build, InputError(cause, file.name))
        return groups


def _join(groups: list[_Group], new: _Group) -> None:
    """Add a group, merged with each that shares a build with it."""
    for other in [each for each in groups if not set(each.builds).isdisjoint(new.builds)]:
        groups.remove(other)
        builds = list(dict.fromkeys(other.builds + new.builds))
        new = _Group(builds, other.files + new.files, other.failures | new.failures)
    groups.append(new)


def _find_regression(
    inputs: Inputs, live: Mapping[str, Namespace], before: Rendering, after: Rendering
) -> str | None:
    """How a build would be worse off. `inputs` are those of the run, which it may not be in."""

    def check(rendering: Rendering) -> CheckReport:
        return check_workloads(inputs.with_only(rendering), live, strict=False)

    old, new = check(before), check(after)
    if len(new.errors) > len(old.errors) or len(new.results) != len(old.results):
        return f"there would be an error: {new.errors[-1].cause if new.errors else 'unknown'}"
    is_in_run = before.build.name in inputs.renderings
    for was, now in zip(old.results, new.results, strict=True):
        cause = _new_violation(was.decision, now.decision)
        if not cause and not is_in_run:
            cause = _lowered_limit(was.decision, now.decision)
        if cause:
            return f"{was.workload.kind.kind} {was.workload.name} {cause}"
    return None


def _new_violation(was: Decision, now: Decision) -> str | None:
    known = {violation.key for violation in was.violations}
    for violation in now.violations:
        is_newly_invalid = violation.severity == "invalid" and violation.key not in known
        if is_newly_invalid or (was.allowed and violation.effect == "deny"):
            return f"would be refused: {violation.subject}: {violation.problem}"
    return None


def _lowered_limit(was: Decision, now: Decision) -> str | None:
    """Nobody asked to resize a build that is outside the run, and it may need what it has."""
    for old, new in zip(was.pod.containers, now.pod.containers, strict=True):
        for resource, limit in old.limits.items():
            if (lowered := new.limits.get(resource, limit)) < limit:
                return f"would have its {resource} limit cut from {limit} to {lowered}"
    return None
