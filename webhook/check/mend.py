"""Works out what `--fix` would write into each file."""

from collections.abc import Callable, Mapping
from itertools import groupby

from msgspec import Struct

from webhook.check.inputs import Inputs
from webhook.check.report import Checked, mendable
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
    for name, in_file in groupby(needy, lambda each: each.entry.place.document.name):
        if name in unread:
            refusals.append(InputError("mend the errors in it first", name))
            continue
        try:
            splices = []
            for document, checked in groupby(in_file, lambda each: each.entry.place.document):
                splices += editor.plan(document, [e for each in checked for e in _edits(each)])
                progress()
            mended.append(Mended(name, splices, editor.edited(files[name], name, splices)))
        except InputError as error:
            refusals.append(error)
    return mended, refusals


def _edits(checked: Checked) -> list[Edit]:
    prefix = (*checked.entry.place.path, *checked.entry.workload.template)
    return [edit.under(prefix) for edit in checked.decision.edits]
