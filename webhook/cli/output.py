"""Printing a command's report."""

import os
import sys
from collections.abc import Iterable
from typing import TextIO

import click

from webhook.text import printable

_PIPED_WIDTH = 120


def use_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR")


def width() -> int:
    default = os.get_terminal_size().columns if sys.stdout.isatty() else _PIPED_WIDTH
    columns = os.environ.get("COLUMNS", "")
    return max(40, int(columns) if columns.isdecimal() else default or _PIPED_WIDTH)


def print_text(lines: Iterable[str], *, err: bool = False) -> None:
    text = "\n".join(lines)
    # As bytes, since the bars are not in every encoding that a pipe may default to.
    colour = use_colour(sys.stderr if err else sys.stdout)
    click.echo((text if colour else click.unstyle(text)).encode(), err=err)


def print_json(value: object, *, err: bool = False) -> None:
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(value)), err=err)


def print_diff(diff: str) -> None:
    if not sys.stdout.isatty():
        click.echo(diff.encode(), nl=False)
        return
    for line in diff.replace("\r\n", "\n").expandtabs(4).split("\n")[:-1]:
        colour = {"+": "green", "-": "red", "@": "cyan"}.get(line[:1])
        click.secho(printable(line), fg=colour, color=use_colour(sys.stdout))
