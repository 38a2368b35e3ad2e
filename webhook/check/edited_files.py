"""Edits to files, made in memory and then saved."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec import Struct

from webhook.check.report import SourceEdits
from webhook.errors import InputError
from webhook.kube.edit import Edit
from webhook.manifests import editor
from webhook.manifests.cache import ParseCache
from webhook.manifests.diff import diff
from webhook.manifests.objects import SourceLocation
from webhook.manifests.reader import STDIN, Document, decode
from webhook.manifests.splices import Splice
from webhook.text import printable


class EditedFile(Struct):
    name: str
    before: bytes
    after: bytes
    splices: list[Splice]
    fixes: set[SourceLocation]
    """The objects that the edits were planned for."""

    def diff(self) -> str:
        return "".join(diff(printable(self.name), decode(self.before), self.splices))


def edit_files(
    contents: Mapping[str, bytes],
    edits: Iterable[SourceEdits],
    input_errors: Iterable[InputError] = (),
    progress: Callable[[], None] = lambda: None,
    cache: ParseCache | None = None,
) -> tuple[list[EditedFile], list[InputError]]:
    """Each file with all of its edits made, or else the reason why not. Nothing is written."""
    by_file: dict[str, dict[Document, list[Edit]]] = defaultdict(lambda: defaultdict(list))
    objects: dict[str, set[SourceLocation]] = defaultdict(set)
    for source, object_edits in edits:
        objects[source.document.name].add(source)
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
                splices += editor.plan(document, documents[document], cache)
                if cache:
                    cache.forget(document.source)  # The edited text takes its place.
                progress()
            after = editor.edited(contents[name], name, splices)
            edited.append(EditedFile(name, contents[name], after, splices, objects[name]))
        except InputError as error:
            errors.append(error)
    return edited, errors


def save_together(files: Sequence[EditedFile]) -> None:
    """If one cannot be written, or the run is interrupted, those before it are put back."""
    saved = []
    try:
        for file in files:
            if file.name != STDIN:
                editor.write_file(file.name, file.after, was=file.before)
                saved.append(file)
    except BaseException:
        for file in saved:
            editor.write_file(file.name, file.before, was=file.after)
        raise
