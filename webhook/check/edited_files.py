"""Edits to files, made in memory and then shown as a diff or saved."""

import re
import signal
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from difflib import unified_diff
from itertools import islice

from msgspec import Struct

from webhook.errors import InputError
from webhook.kube.edit import Edit
from webhook.manifests import editor
from webhook.manifests.objects import SourceEdits, SourceLocation
from webhook.manifests.parser import ParseCache
from webhook.manifests.reader import STDIN, Document, decode
from webhook.manifests.splices import Splice, spliced
from webhook.text import printable

_MARGIN = 4
_LINE = re.compile(r".*\n|.+")
_RANGES = re.compile(r"@@ -(\d+)(\S*) \+(\d+)(\S*) @@")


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
    """If one cannot be written, those before it are put back."""
    saved = []
    on_disk = [file for file in files if file.name != STDIN]
    with _signals_held() if on_disk else nullcontext():
        try:
            for file in on_disk:
                editor.write_file(file.name, file.after, was=file.before)
                saved.append(file)
        except BaseException:
            for file in saved:
                editor.write_file(file.name, file.before, was=file.after)
            raise


@contextmanager
def _signals_held() -> Iterator[None]:
    """SIGINT and SIGTERM take effect only afterwards."""
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def diff(name: str, text: str, splices: Sequence[Splice]) -> Iterator[str]:
    """difflib is quadratic on a long, repetitive file, so it sees only the lines near a splice."""
    yield f"--- {name}\n+++ {name}\n"
    counted_to = lines_above = shift = 0
    for start, end, inside in _regions(text, splices):
        lines_above += text.count("\n", counted_to, start)
        counted_to, region = start, text[start:end]
        moved = (Splice(each.start - start, each.end - start, each.text) for each in inside)
        old, new = _LINE.findall(region), _LINE.findall(spliced(region, moved))
        for line in islice(unified_diff(old, new), 2, None):
            if found := _RANGES.match(line):
                before, after = int(found[1]) + lines_above, int(found[3]) + lines_above + shift
                line = f"@@ -{before}{found[2]} +{after}{found[4]} @@\n"
            yield line
            if not line.endswith("\n"):
                yield "\n\\ No newline at end of file\n"
        shift += len(new) - len(old)


def _regions(text: str, splices: Sequence[Splice]) -> Iterator[tuple[int, int, list[Splice]]]:
    """Separate runs of whole lines, each with the splices in it and a margin around them."""
    start = end = 0
    inside: list[Splice] = []
    for splice in splices:
        if not inside or end < len(text):
            above = _margin_start(text, splice.start)
            if inside and above > end:
                yield start, end, inside
                inside = []
            start, end = start if inside else above, _margin_end(text, splice.end)
        inside.append(splice)
    if inside:
        yield start, end, inside


def _margin_start(text: str, at: int) -> int:
    for _ in range(_MARGIN + 1):
        at = text.rfind("\n", 0, max(at, 0))
    return at + 1


def _margin_end(text: str, at: int) -> int:
    for _ in range(_MARGIN):
        at = text.find("\n", at) + 1 or len(text)
    return at
