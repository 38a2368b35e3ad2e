"""The edits of `check --fix`, planned a document at a time so that only their text is kept."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import groupby

from msgspec import Struct

from webhook.check.inputs import Inputs
from webhook.check.report import SourceEdits, planned_fixes
from webhook.engine.findings import PodWarning
from webhook.engine.messages import guess_warning
from webhook.errors import InputError
from webhook.kube.namespace import Namespace
from webhook.manifests import editor
from webhook.manifests.reader import STDIN
from webhook.manifests.splices import Splice
from webhook.server.dryrun.batches import take_batches


class FixPlan(Struct):
    splices: list[Splice] = []
    guesses: dict[int, tuple[PodWarning, ...]] = {}
    """A warning of each limit that is guessed, by the index of its result."""


def plan_fix(inputs: Inputs, live: Mapping[str, Namespace], *, strict: bool) -> FixPlan:
    """Uses up `inputs`. Raises InputError if any edit cannot be made: nothing is fixed in part."""
    plan = FixPlan()
    shared = lru_cache(maxsize=1024)(lambda value: value)  # Most workloads get the same text.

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
