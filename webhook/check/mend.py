"""Works out what `--fix` would write into each file."""

from collections.abc import Callable, Mapping
from itertools import groupby

from msgspec import Struct

from webhook.check.inputs import Entry, Inputs
from webhook.check.report import mendable
from webhook.errors import InputError
from webhook.kube.edit import Edit
from webhook.manifests import editor
from webhook.manifests.splices import Splice


class Mended(Struct):
    name: str
    splices: list[Splice]
    data: bytes


def mend(
    inputs: Inputs, files: Mapping[str, bytes], progress: Callable[[], None]
) -> tuple[list[Mended], list[InputError]]:
    """The files that need an edit, and the reasons why some must be left alone."""
    mended, refusals = [], []
    unread = {error.file for error in inputs.errors}
    needy = mendable(inputs, inputs.namespaces())
    for name, in_file in groupby(needy, lambda each: each[0].place.document.name):
        if name in unread:
            refusals.append(InputError("mend the errors in it first", name))
            continue
        try:
            splices = []
            for document, checked in groupby(in_file, lambda each: each[0].place.document):
                splices += editor.plan(document, [e for each in checked for e in _edits(*each)])
                progress()
            mended.append(Mended(name, splices, editor.edited(files[name], name, splices)))
        except InputError as error:
            refusals.append(error)
    return mended, refusals


def _edits(entry: Entry, edits: list[Edit]) -> list[Edit]:
    prefix = (*entry.place.path, *entry.workload.template_path)
    return [edit.under(prefix) for edit in edits]
