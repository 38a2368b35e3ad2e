"""Fixes overlays and charts: plans edits to their sources, and keeps those that are proved."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, partial

from msgspec import Struct

from webhook.builds.build import (
    Build,
    FieldChange,
    Planning,
    Rendering,
    before_substitution,
    describe,
)
from webhook.builds.discovery import Discovery
from webhook.builds.fields import differences, has_variable, request_and_limit
from webhook.builds.proof import Proof
from webhook.check.edited_files import EditedFile, edit_files
from webhook.check.inputs import Inputs
from webhook.check.report import check_workloads
from webhook.engine.decision import Decision
from webhook.engine.learned import learnable
from webhook.errors import InputError
from webhook.kube.decoding import value_at
from webhook.kube.edit import Edit
from webhook.kube.namespace import Namespace
from webhook.kube.resources import SIDES
from webhook.manifests.editor import apply_edits
from webhook.manifests.objects import SourceEdits, SourceLocation
from webhook.manifests.reader import Document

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
        self._renderings = list(inputs.renderings.values())
        self._builds_reading = cache(discovery.builds_reading)
        self._proof = Proof(self._renderings, partial(_find_regression, inputs, live))
        deployers = (b.deployer for each in self._renderings for b in each.build.chain)
        self._owners = {
            place.document: rendering
            for rendering in (*self._renderings, *(each.emitter for each in deployers if each))
            for place in rendering.objects
        }

    def fix(self, edits: list[SourceEdits]) -> tuple[list[list[EditedFile]], list[InputError]]:
        """From edits to rendered objects, the files to save together, and what cannot be fixed."""
        failed: dict[Build, InputError] = {}
        first_failures: dict[Build, InputError] = {}
        for _ in range(_ATTEMPTS):
            plan = self._plan(edits, failed)
            groups = self._prove(plan)
            changed = {change.rendering.build for change in plan.changes}
            retry: dict[Build, InputError] = {}
            for group in (each for each in groups if each.failures):
                # The first failure is about the file that the user would expect to change.
                for build, error in group.failures.items():
                    group.failures[build] = first_failures.setdefault(build, error)
                untried = changed.intersection(group.builds) - failed.keys()
                error = next(iter(group.failures.values()))
                retry |= dict.fromkeys(untried.intersection(group.failures) or untried, error)
            if not retry:
                break
            failed |= retry
        unfixed = plan.unfixed + [error for group in groups for error in group.failures.values()]
        distinct = {str(error): error for error in unfixed}
        return [group.files for group in groups if not group.failures], list(distinct.values())

    def _plan(self, edits: list[SourceEdits], failed: Mapping[Build, InputError]) -> Planning:
        """An edit to a deployer is passed on to the build that emits it, and so on to a file."""
        plan = Planning(self._renderings, self._why_not_edited, failed, list(edits))
        while rendered := [each for each in plan.edits if each[0].document in self._owners]:
            plan.edits = [each for each in plan.edits if each[0].document not in self._owners]
            by_kind: dict[type[Build], list[FieldChange]] = defaultdict(list)
            for change in self._changes(rendered):
                found, fields = change.found, request_and_limit(change.field)
                if any(has_variable(value_at(before_substitution(found), at)) for at in fields):
                    at = change.rendering.locate(found.place, change.field)
                    cause = f"{describe(found, change.field)} depends on a variable; fix it by hand"
                    plan.unfixed.append(InputError(cause, at.file, at.line))
                else:
                    by_kind[type(change.rendering.build)].append(change)
            for kind, changes in by_kind.items():
                kind.plan(plan, changes)
        return plan

    def _changes(self, rendered: list[SourceEdits]) -> Iterator[FieldChange]:
        by_object: dict[SourceLocation, list[Edit]] = defaultdict(list)
        for place, edits in rendered:
            objects, path = self._owners[place.document].objects, place.path
            while (own := SourceLocation(place.document, path)) not in objects:
                path = path[:-1]
            by_object[own] += [edit.under(place.path[len(path) :]) for edit in edits]
        for place, edits in by_object.items():
            rendering = self._owners[place.document]
            found = rendering.objects[place]
            new = apply_edits(found.value, edits)
            for field in differences(found.value, new):
                yield FieldChange(rendering, found, field, value_at(new, field))

    def _why_not_edited(self, document: Document) -> str | None:
        if document in self._owners:
            return None
        if not self._discovery.is_in_paths(document.name):
            return "it is outside the paths given; name that folder too"
        return self._discovery.why_not_edited(document.name)

    def _prove(self, plan: Planning) -> list[_Group]:
        edited, errors = edit_files(self._discovery.sources.contents, plan.edits)
        missing = [file for file in edited if not self._builds_reading(file.name)]
        plan.unfixed += [InputError("it does not exist; create it", file.name) for file in missing]
        edited = [file for file in edited if file not in missing]
        causes = {file.name: self._discovery.why_not_edited(file.name) for file in edited}
        errors += [InputError(cause, name) for name, cause in causes.items() if cause]
        groups: list[_Group] = []
        for file in edited:
            _join(groups, _Group(self._builds_reading(file.name), [file]))
        for error in errors:
            builds = self._builds_reading(error.file or "")
            _join(groups, _Group(builds, [], dict.fromkeys(builds, error)))

        builds = [build for group in groups if not group.failures for build in group.builds]
        contents = {file.name: file.after for file in edited}
        failures = self._proof.failures(builds, contents, plan.changes)
        for group in groups:
            fixes = {c.found.place for c in plan.changes if c.rendering.build in group.builds}
            for file in group.files:
                file.fixes = fixes
                for build in self._builds_reading(file.name):
                    if build in failures:
                        cause = f"left as it is, because in {build.name} {failures[build]}"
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
    old = check_workloads(inputs.with_only(before), live, strict=False)
    new = check_workloads(inputs.with_only(after), live, strict=False)
    if len(new.errors) > len(old.errors) or len(new.results) != len(old.results):
        return f"there would be an error: {new.errors[-1].cause if new.errors else 'unknown'}"
    is_in_run = before in inputs.renderings.values()
    for was, now in zip(old.results, new.results, strict=True):
        cause = _new_violation(was.decision, now.decision)
        if not cause and not is_in_run:
            cause = _lowered_amount(was.decision, now.decision)
        if not cause and not is_in_run and live:
            cause = _pinned_limit(was.decision, now.decision)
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


def _lowered_amount(was: Decision, now: Decision) -> str | None:
    """Nobody asked to resize a build that is outside the run, and it may need what it has."""
    for old, new in zip(was.pod.containers, now.pod.containers, strict=True):
        for side in reversed(SIDES):
            for resource, amount in old.on(side).items():
                if (lowered := new.on(side).get(resource, amount)) < amount:
                    return f"would have its {resource} {side} cut from {amount} to {lowered}"
    return None


def _pinned_limit(was: Decision, now: Decision) -> str | None:
    """The build may be for another namespace or cluster, whose learned sizes were not read."""
    before, after = (learnable(each.changes, each.context.policies) for each in (was, now))
    for (index, resource), most in before.items():
        pinned = now.pod.containers[index].limits.get(resource, most)
        if pinned < most and (index, resource) not in after:
            return (
                f"would have its {resource} limit pinned at {pinned}, where Plimsoll may have "
                "learned more; name this cluster's own overlay or values file"
            )
    return None
