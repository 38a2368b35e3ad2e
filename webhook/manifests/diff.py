"""A unified diff of an edit."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from difflib import unified_diff
from itertools import accumulate, islice

from webhook.manifests.splices import Splice, spliced

_MARGIN = 4
_LINE = re.compile(r".*\n|.+")
_RANGES = re.compile(r"@@ -(\d+)(\S*) \+(\d+)(\S*) @@")


def diff(name: str, text: str, splices: Sequence[Splice]) -> Iterator[str]:
    """difflib is quadratic on a long, repetitive file, so it sees only the lines near a splice."""
    old, new = _LINE.findall(text), _LINE.findall(spliced(text, splices))
    yield f"--- {name}\n+++ {name}\n"
    shift = 0
    for first, last, growth in _line_ranges(text, old, splices):
        pair = old[first:last], new[first + shift : last + shift + growth]
        for line in islice(unified_diff(*pair), 2, None):
            if found := _RANGES.match(line):
                before, after = int(found[1]) + first, int(found[3]) + first + shift
                line = f"@@ -{before}{found[2]} +{after}{found[4]} @@\n"
            yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        shift += growth


def _line_ranges(text: str, lines: list[str], splices: Sequence[Splice]) -> list[list[int]]:
    """Separate ranges of lines that hold every splice, each with the number of lines it gains."""
    ends = list(accumulate(map(len, lines)))
    ranges: list[list[int]] = []
    for start, end, replacement in splices:
        first, last = bisect_right(ends, start) - _MARGIN, bisect_right(ends, end) + _MARGIN
        if not ranges or first > ranges[-1][1]:
            ranges.append([max(first, 0), 0, 0])
        ranges[-1][1] = last
        ranges[-1][2] += replacement.count("\n") - text.count("\n", start, end)
    return ranges
