"""A unified diff of an edit."""

import re
from collections.abc import Iterator, Sequence
from difflib import unified_diff
from itertools import islice

from webhook.manifests.splices import Splice, spliced

_MARGIN = 4
_LINE = re.compile(r".*\n|.+")
_RANGES = re.compile(r"@@ -(\d+)(\S*) \+(\d+)(\S*) @@")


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
