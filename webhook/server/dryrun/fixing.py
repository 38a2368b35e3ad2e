"""The edits of `check --fix`, planned a document at a time so that only their text is kept."""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from io import BytesIO, TextIOWrapper
from itertools import groupby

from msgspec import Struct

from webhook.check.edited_files import diff
from webhook.check.inputs import Inputs
from webhook.check.report import planned_fixes
from webhook.engine.findings import PodWarning
from webhook.engine.messages import guess_warning
from webhook.errors import InputError
from webhook.kube.namespace import Namespace
from webhook.manifests import editor
from webhook.manifests.objects import SourceEdits
from webhook.manifests.reader import STDIN, as_utf8
from webhook.manifests.splices import Splice, spliced_pieces
from webhook.server.dryrun.batches import take_batches


class FixPlan(Struct):
    splices: list[Splice] = []
    guesses: dict[int, tuple[PodWarning, ...]] = {}
    """A warning of each limit that is guessed, by the index of its result."""


def plan_fix(inputs: Inputs, live: Mapping[str, Namespace], *, strict: bool) -> FixPlan:
    """Empties `inputs`. Raises InputError if any edit cannot be made: nothing is fixed in part."""
    plan = FixPlan()
    # Returns one copy of equal values, to save memory: most workloads get the same text.
    shared = lru_cache(maxsize=1024)(lambda value: value)

    def edits_of_each_workload() -> Iterator[SourceEdits]:
        first_index = 0
        for batch in take_batches(inputs, live, strict=strict):
            for index, edits, guessed in planned_fixes(batch):
                plan.guesses[first_index + index] = tuple(
                    PodWarning(each.type, shared(each.text), each.subject, shared(each.path))
                    for each in map(guess_warning, guessed)
                )
                yield edits
            first_index += len(batch.results)

    for document, group in groupby(edits_of_each_workload(), key=lambda each: each[0].document):
        if inputs.errors:
            raise InputError("fix the errors in it first", STDIN)
        edits = [edit.under(source.path) for source, own in group for edit in own]
        plan.splices += [
            Splice(start, end, shared(text)) for start, end, text in editor.plan(document, edits)
        ]
    return plan


class FixedManifest:
    """A manifest with its splices made, to be read in pieces.

    One emoji makes Python hold a whole text at four bytes a character. So this holds UTF-8, read as
    Latin-1 to have one character for each byte, and decodes each piece as it leaves.
    """

    def __init__(self, manifest: bytes, splices: list[Splice]) -> None:
        try:
            self._splices = list(_in_bytes(manifest, splices))
        except UnicodeDecodeError as error:
            raise InputError("some bytes are not valid text; save it as UTF-8", STDIN) from error
        self._text = str(as_utf8(manifest), "latin-1")

    def pieces(self) -> Iterator[str]:
        return map(_decoded, spliced_pieces(self._text, self._splices))

    def diff(self) -> Iterator[str]:
        return map(_decoded, diff("manifest", self._text, self._splices))

    def encode(self) -> bytes:
        encoded = BytesIO()
        encoded.writelines(map(str.encode, self.pieces()))
        return encoded.getvalue()


def _in_bytes(manifest: bytes, splices: list[Splice]) -> Iterator[Splice]:
    """The splices, with their offsets counted in bytes of UTF-8."""
    stream = TextIOWrapper(BytesIO(manifest), json.detect_encoding(manifest), newline="")
    characters = size = 0
    for start, end, text in splices:
        first = size + len(stream.read(start - characters).encode())
        characters, size = end, first + len(stream.read(end - start).encode())
        yield Splice(first, size, text if text.isascii() else text.encode().decode("latin-1"))
    stream.read()  # The rest must be valid too.


def _decoded(piece: str) -> str:
    return piece if piece.isascii() else piece.encode("latin-1").decode()
