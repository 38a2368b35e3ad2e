"""Makes edits to manifests, whatever planned them, and checks the result."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from msgspec.structs import replace

from webhook.check.edited_files import EditedFile, edit_files, save_together
from webhook.check.files import ManifestFiles
from webhook.check.inputs import Inputs
from webhook.check.report import CheckReport, check_workloads, planned_fixes
from webhook.engine.findings import PodWarning
from webhook.engine.messages import guess_warning
from webhook.errors import InputError
from webhook.kube.namespace import Namespace
from webhook.manifests.objects import SourceEdits, SourceLocation


def fix_and_check(
    files: ManifestFiles,
    inputs: Inputs,
    live: Mapping[str, Namespace],
    plan: Callable[[CheckReport], Iterable[SourceEdits]],
    *,
    strict: bool,
    write: bool,
    progress: Callable[[], None] = lambda: None,
) -> tuple[CheckReport, list[EditedFile]]:
    """With `write`, the edits are saved to disk and in `files`, and the report is of the result."""
    report = check_workloads(inputs, live, strict=strict)
    edits = list(plan(report))
    checks_again = write and bool(edits)
    if checks_again:
        del report  # Its decisions take as much memory as the editing, or the second check.
    groups, unfixed = _edit(files, inputs, live, edits, progress)
    del edits
    fixed = []
    for group in groups if write else ():
        try:
            save_together(group)
        except InputError as error:
            unfixed.append(error)
            continue
        fixed += [file.name for file in group]
        files.contents.update((e.name, e.after) for e in group if e.name in files.contents)
    if fixed:
        inputs.workloads.clear()  # They are out of date, and the new ones need the memory.
        inputs = files.load(inputs.policy, inputs.default_namespace, progress)
    if checks_again:
        report = check_workloads(inputs, live, strict=strict)
    edited = [file for group in groups for file in group]
    return replace(report, fix_requested=True, fixed=fixed, unfixed=unfixed), edited


def _edit(
    files: ManifestFiles,
    inputs: Inputs,
    live: Mapping[str, Namespace],
    edits: list[SourceEdits],
    progress: Callable[[], None],
) -> tuple[list[list[EditedFile]], list[InputError]]:
    """The edited files, in groups that must be saved together, and what could not be edited."""
    places = {place for each in inputs.renderings.values() for place in each.objects}
    rendered = [each for each in edits if each[0] in places]
    plain = (each for each in edits if each[0] not in places)
    edited, unfixed = edit_files(files.contents, plain, inputs.errors, progress, files.cache)
    causes = files.why_not_edited([file.name for file in edited])
    unfixed += [InputError(cause, name) for name, cause in sorted(causes.items())]
    groups = [[file] for file in edited if file.name not in causes]
    if rendered and files.discovery:
        from webhook.check.fix_builds import BuildFixer

        proved, errors = BuildFixer(files.discovery, inputs, live).fix(rendered)
        return groups + proved, unfixed + errors
    return groups, unfixed


def fix_to_policy(
    files: ManifestFiles,
    inputs: Inputs,
    live: Mapping[str, Namespace],
    *,
    strict: bool,
    write: bool,
    progress: Callable[[], None] = lambda: None,
) -> tuple[CheckReport, list[EditedFile]]:
    """`fix_and_check` for `--fix`, with warnings of the limits it guesses and targets it moves."""
    warnings: dict[int, tuple[SourceLocation, list[PodWarning]]] = {}

    def plan(report: CheckReport) -> Iterator[SourceEdits]:
        for index, edits, guessed in planned_fixes(report):
            moved = (each for each in report.results[index].warnings if each.type == "autoscaler")
            if own := [*map(guess_warning, guessed), *moved]:
                warnings[index] = edits[0], own
            yield edits

    report, edited = fix_and_check(
        files, inputs, live, plan, strict=strict, write=write, progress=progress
    )
    saved = set(report.fixed)
    changed = {place for file in edited if file.name in saved or not write for place in file.fixes}
    for index, (place, own) in warnings.items():
        if place in changed and index < len(report.results):
            result = report.results[index]
            result.warnings += tuple(each for each in own if each not in result.warnings)
    return report, edited
