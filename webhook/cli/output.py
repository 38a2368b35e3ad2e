"""Printing a command's report."""

import os
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TextIO

import click

from webhook.text import printable

_PIPED_WIDTH = 120
_BATCH = 500
"""How many lines, or items of a list, are written at once."""


def use_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR")


def width() -> int:
    default = os.get_terminal_size().columns if sys.stdout.isatty() else _PIPED_WIDTH
    columns = os.environ.get("COLUMNS", "")
    return max(40, int(columns) if columns.isdecimal() else default or _PIPED_WIDTH)


def print_text(lines: Iterable[str], *, err: bool = False) -> None:
    colour, lines = use_colour(sys.stderr if err else sys.stdout), iter(lines)
    while batch := list(islice(lines, _BATCH)):
        text = "\n".join(batch)
        # As bytes, since the bars are not in every encoding that a pipe may default to.
        click.echo((text if colour else click.unstyle(text)).encode(), err=err)


def print_json(value: object, *, err: bool = False) -> None:
    for piece in _json_pieces(value):
        click.echo(piece, nl=False, err=err)
    click.echo(err=err)


def _json_pieces(value: object) -> Iterator[bytes]:
    """A long list in a report comes a batch at a time, so that its text is never held whole."""
    import msgspec

    def indented(part: object) -> bytes:
        return msgspec.json.format(msgspec.json.encode(part))

    if not (isinstance(value, dict) and value):
        yield indented(value)
        return
    for index, (key, field) in enumerate(value.items()):
        yield b"," if index else b"{"
        if not (isinstance(field, list) and len(field) > _BATCH):
            yield indented({key: field}).removeprefix(b"{").removesuffix(b"\n}")
            continue
        for start in range(0, len(field), _BATCH):
            text = indented({key: field[start : start + _BATCH]}).removesuffix(b"\n  ]\n}")
            # Only the first batch keeps the line that opens the list.
            yield b",\n" + text.split(b"\n", 2)[2] if start else text.removeprefix(b"{")
        yield b"\n  ]"
    yield b"\n}"


def print_diff(diff: str) -> None:
    if not sys.stdout.isatty():
        click.echo(diff.encode(), nl=False)
        return
    for line in diff.replace("\r\n", "\n").expandtabs(4).split("\n")[:-1]:
        colour = {"+": "green", "-": "red", "@": "cyan"}.get(line[:1])
        click.secho(printable(line), fg=colour, color=use_colour(sys.stdout))
