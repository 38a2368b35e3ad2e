"""Printing a command's report."""

import os
import sys
from collections.abc import Iterable
from typing import TextIO

import click

_PIPED_WIDTH = 120


def use_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR")


def width() -> int:
    default = os.get_terminal_size().columns if sys.stdout.isatty() else _PIPED_WIDTH
    columns = os.environ.get("COLUMNS", "")
    return max(40, int(columns) if columns.isdecimal() else default or _PIPED_WIDTH)


def print_text(lines: Iterable[str]) -> None:
    text = "\n".join(lines)
    # As bytes, since the bars are not in every encoding that a pipe may default to.
    click.echo((text if use_colour(sys.stdout) else click.unstyle(text)).encode())


def print_json(value: object) -> None:
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(value)))
