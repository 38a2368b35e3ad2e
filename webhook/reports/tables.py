"""Tables and bars for people. Text carries its colours, which `click.unstyle` removes.

rich takes most of a millisecond for each row, and a large cluster has tens of thousands.
"""

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import click

from webhook.text import printable

_BAR_WIDTH = 8


class Column(NamedTuple):
    title: str
    right: bool = False
    drop_order: int = 0
    """If the table is too wide, columns with a value above 0 are dropped, the highest first."""


def table(columns: Sequence[Column], rows: Sequence[Sequence[str] | str], width: int) -> list[str]:
    """A row that is one string is printed as it is. No cell is ever cut."""
    titles = [bold(column.title) if column.title else "" for column in columns]
    rows = [titles, *rows] if any(titles) else rows
    cells = [row for row in rows if not isinstance(row, str)]
    widths = [max((_width(row[i]) for row in cells), default=0) for i in range(len(columns))]
    shown = [i for i in range(len(columns)) if widths[i]]
    for i in sorted(shown, key=lambda i: -columns[i].drop_order):
        if columns[i].drop_order and sum(widths[each] + 2 for each in shown) - 2 > width:
            shown.remove(i)

    def line(row: Sequence[str]) -> str:
        pads = ((i, " " * (widths[i] - _width(row[i]))) for i in shown)
        return "  ".join([pad + row[i] if columns[i].right else row[i] + pad for i, pad in pads])

    return [row if isinstance(row, str) else line(row).rstrip() for row in rows]


def wrapped(text: str, width: int, indent: str = "") -> list[str]:
    """The later lines of an indented item hang. Names are never broken."""
    if len(indent) + len(text) <= width:
        return [indent + text]
    return textwrap.wrap(
        text,
        width,
        initial_indent=indent,
        subsequent_indent=indent and f"{indent}  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def notes(lines: Sequence[str], width: int) -> Iterator[str]:
    for line in lines:
        yield from wrapped(f"note: {printable(line)}", width)


def bold(text: str) -> str:
    return click.style(text, bold=True)


def load_bar(part: int, whole: int) -> str:
    """It turns yellow, then red, as it fills. Only what is full looks full."""
    filled = (
        _BAR_WIDTH
        if part and part >= whole
        else min(-(-part * _BAR_WIDTH // (whole or 1)), _BAR_WIDTH - 1)
    )
    colour = "red" if part * 10 > whole * 9 else "yellow" if part * 4 > whole * 3 else "green"
    return _bar([(filled, "█", colour)])


def share_bar(denied: int, warned: int, whole: int) -> str:
    """A count above 0 always fills at least one cell."""
    red = -(-denied * _BAR_WIDTH // (whole or 1))
    yellow = min(-(-warned * _BAR_WIDTH // (whole or 1)), _BAR_WIDTH - red)
    return _bar([(red, "█", "red"), (yellow, "▒", "yellow")])


def _bar(segments: Sequence[tuple[int, str, str]]) -> str:
    """Each segment is a length, a character and a colour."""
    drawn = "".join(
        [click.style(mark * size, fg=colour) for size, mark, colour in segments if size]
    )
    return drawn + "·" * (_BAR_WIDTH - sum(size for size, _, _ in segments))


def _width(cell: str) -> int:
    return len(click.unstyle(cell)) if "\x1b" in cell else len(cell)
