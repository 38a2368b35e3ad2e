"""The body of a response: the report of `check`, the policy that was used, and the fix."""

from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType

from webhook.check.formats import as_json, as_text
from webhook.check.formats.as_json import JsonReport
from webhook.check.report import CheckReport
from webhook.errors import InputError
from webhook.server.dryrun.batches import take_results
from webhook.server.dryrun.job import Job

_SLICE_LENGTH = 64 << 10


class JsonPolicy(Struct):
    """The policy that was used. `digest` is the one in logs, metrics and `policy validate`."""

    source: Literal["live", "request"]
    extends: str
    digest: str


class JsonFix(Struct):
    """The fixed manifest, and a unified diff that leads to it. The report is of this manifest."""

    manifest: str
    diff: str


class DryRunReport(JsonReport, kw_only=True):
    """`allowed` is true if all of the input was checked and nothing is denied.

    `policy` is null if the request was refused before any was used. `fix` is there if it was asked
    for and changes something.
    """

    policy: JsonPolicy | None
    fix: JsonFix | UnsetType = UNSET


def render_errors(job: Job, *errors: InputError) -> bytes:
    return b"".join(report_pieces(job, CheckReport([], list(errors)), None))


def fix_pieces(job: Job, manifest: Iterable[str], diff: Iterable[str]) -> Iterator[bytes]:
    """The start of a response. `report_pieces` gives the rest."""
    if job.as_text:
        yield from map(str.encode, diff)
        yield b"\n"
        return
    yield b'{"fix":{"manifest":"'
    yield from _escaped(manifest)
    yield b'","diff":"'
    yield from _escaped(diff)
    yield b'"},'


def report_pieces(
    job: Job, report: CheckReport, policy: JsonPolicy | None, *, after_fix: bool = False
) -> Iterator[bytes]:
    """In pieces, since the whole can be several times as large as the request."""
    if job.as_text:
        yield from (f"{line}\n".encode() for line in as_text.lines(report))
        if policy:
            which = "the live policy" if policy.source == "live" else "the policy in the request"
            yield f"Used {which} ({policy.digest}), which extends {policy.extends}.\n".encode()
        return
    fields = msgspec.structs.asdict(as_json.without_results(report))
    encoded = msgspec.json.encode(DryRunReport(**fields, policy=policy))
    head, opening, tail = encoded.partition(b'"results":[')
    yield (head.removeprefix(b"{") if after_fix else head) + opening
    for index, result in enumerate(take_results(report)):
        yield (b"," if index else b"") + msgspec.json.encode(as_json.json_result(result))
    yield tail + b"\n"


def _escaped(pieces: Iterable[str]) -> Iterator[bytes]:
    """The inside of a JSON string."""
    for piece in pieces:
        for start in range(0, len(piece), _SLICE_LENGTH):
            yield msgspec.json.encode(piece[start : start + _SLICE_LENGTH])[1:-1]
