"""Options that several commands take."""

from collections.abc import Callable
from functools import reduce
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(readable=False)
"""Completed as a path, and opened by us, so that one bad file does not hide the others."""


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Several options as one decorator."""
    return lambda command: reduce(lambda done, option: option(done), reversed(options), command)


def policy(
    help: str = "The policy. Without it, the default preset.",
) -> Callable[[Command], Command]:
    return click.option("--policy", type=FILE, metavar="FILE", help=help)


def default_namespace(command: Command) -> Command:
    return click.option(
        "-n",
        "--namespace",
        default="default",
        show_default=True,
        metavar="NAME",
        help="The namespace of objects that name none.",
    )(command)


def output_format(*more: str) -> Callable[[Command], Command]:
    choices = click.Choice(["text", "json", *more])
    return click.option("--format", "format_", type=choices, default="text", show_default=True)
