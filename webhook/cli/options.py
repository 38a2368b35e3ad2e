"""Options that several commands take."""

from collections.abc import Callable
from functools import reduce
from typing import Any, TypeVar

import click
from click.core import ParameterSource

Command = TypeVar("Command", bound=Callable[..., Any])

PORT = click.IntRange(0, 65535)
FILE = click.Path(readable=False)
"""Completed as a path, and opened by us, so that one bad file does not hide the others."""


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Several options as one decorator."""
    return lambda command: reduce(lambda done, option: option(done), reversed(options), command)


def forbid(names: tuple[str, ...], reason: str) -> None:
    """Refuse these options, if they were given on the command line."""
    context = click.get_current_context()
    for each in (each for each in context.command.params if each.name in names):
        if context.get_parameter_source(each.name or "") is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{each.opts[-1]} {reason}")


def policy(
    help: str = "The policy. Without it, the default preset.",
) -> Callable[[Command], Command]:
    return click.option("--policy", type=FILE, metavar="FILE", help=help)


def output_format(*more: str) -> Callable[[Command], Command]:
    choices = click.Choice(["text", "json", *more])
    return click.option("--format", "format_", type=choices, default="text", show_default=True)
