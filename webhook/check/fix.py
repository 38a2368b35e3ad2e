"""Makes edits to manifests, whatever planned them, and checks the result."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from webhook.check.files import ManifestFiles
from webhook.check.inputs import Inputs
from webhook.check.report import CheckReport, SourceEdits, check_workloads, planned_fixes
from webhook.engine.findings import Change
from webhook.engine.messages import guess_warning
from webhook.errors import InputError
from webhook.kube.edit import Edit
from webhook.kube.namespace import Namespace
from webhook.manifests import editor
from webhook.manifests.diff import diff
from webhook.manifests.reader import STDIN, Document, decode
from webhook.manifests.splices import Splice
from webhook.text import printable


class EditedFile(Struct):
    name: str
    before: bytes
    after: bytes
    splices: list[Splice]

    def diff(self) -> str:
        return "".join(diff(printable(self.name), decode(self.before), self.splices))


def edit_files(
    contents: Mapping[str, bytes],
    edits: Iterable[SourceEdits],
    input_errors: Iterable[InputError] = (),
    progress: Callable[[], None] = lambda: None,
) -> tuple[list[EditedFile], list[InputError]]:
    """Each file with all of its edits made, or else the reason why not. Nothing is written."""
    by_file: dict[str, dict[Document, list[Edit]]] = defaultdict(lambda: defaultdict(list))
    for source, object_edits in edits:
        for edit in object_edits:
            by_file[source.document.name][source.document].append(edit.under(source.path))
    has_errors = {error.file for error in input_errors}
    edited, errors = [], []
    for name, documents in by_file.items():
        try:
            if name in has_errors:
                raise InputError("fix the errors in it first", name)
            splices = []
            for document in sorted(documents, key=lambda document: document.start):
                splices += editor.plan(document, documents[document])
                progress()
            after = editor.edited(contents[name], name, splices)
            edited.append(EditedFile(name, contents[name], after, splices))
        except InputError as error:
            errors.append(error)
    return edited, errors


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
    edited, unfixed = edit_files(files.contents, plan(report), inputs.errors, progress)
    fixed = []
    for file in edited if write else ():
        try:
            if file.name != STDIN:
                editor.write_file(file.name, file.after, was=file.before)
            files.contents[file.name] = file.after
            fixed.append(file.name)
        except InputError as error:
            unfixed.append(error)
    if fixed:
        del report  # Its decisions would double the memory that the second check needs.
        inputs = files.load(inputs.policy, inputs.default_namespace, progress)
        report = check_workloads(inputs, live, strict=strict)
    return replace(report, fix_requested=True, fixed=fixed, unfixed=unfixed), edited


def fix_to_policy(
    files: ManifestFiles,
    inputs: Inputs,
    live: Mapping[str, Namespace],
    *,
    strict: bool,
    write: bool,
    progress: Callable[[], None] = lambda: None,
) -> tuple[CheckReport, list[EditedFile]]:
    """`fix_and_check` for `--fix`, with a warning for each limit that it guesses."""
    guesses: dict[int, list[Change]] = {}

    def plan(report: CheckReport) -> Iterator[SourceEdits]:
        for index, edits, guessed in planned_fixes(report):
            guesses[index] = guessed
            yield edits

    report, edited = fix_and_check(
        files, inputs, live, plan, strict=strict, write=write, progress=progress
    )
    changed = set(report.fixed) if write else {file.name for file in edited}
    for index, result in enumerate(report.results):
        if result.workload.file in changed:
            result.warnings += tuple(map(guess_warning, guesses.get(index, ())))
    return report, edited
