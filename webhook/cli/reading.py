"""What the commands that look at a cluster share: where they read, and how they print."""

import os
import sys
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from webhook.errors import InputError
from webhook.reports.colour import takes_colour
from webhook.text import did_you_mean, quoted

if TYPE_CHECKING:
    from webhook.cluster.inventory import Inventory

_Command = TypeVar("_Command", bound=Callable[..., Any])
_FILE = click.Path(readable=False)
_PIPED_WIDTH = 120


def source_options(command: _Command) -> _Command:
    """`saved`, `kubeconfig` and `context`, for `open_inventory`."""
    for option in (
        click.option("--context", metavar="NAME", help="The kubeconfig's context to use."),
        click.option("--kubeconfig", type=_FILE, metavar="FILE", help="As for kubectl."),
        click.option(
            "--from",
            "saved",
            type=_FILE,
            metavar="FILE",
            multiple=True,
            help="Read a saved `kubectl get -o json|yaml`, or -, not the cluster. May be repeated.",
        ),
    ):
        command = option(command)
    return command


def format_option(*more: str) -> Callable[[_Command], _Command]:
    choices = click.Choice(["text", "json", *more])
    return click.option("--format", "form", type=choices, default="text", show_default=True)


def open_inventory(
    saved: tuple[str, ...], kubeconfig: str | None, context: str | None
) -> "Inventory":
    from webhook.reports.progress import Progress

    if not saved:
        from webhook.cluster.client import Client
        from webhook.cluster.live_inventory import LiveInventory

        return LiveInventory(Client(kubeconfig, context), Progress)
    if kubeconfig or context:
        raise click.UsageError("--from does not go with --kubeconfig or --context")
    from webhook.cluster.saved_inventory import SavedInventory

    return SavedInventory(saved, Progress)


def must_exist(what: str, name: str | None, known: Collection[str]) -> None:
    """A slip in a name must not give an empty report that looks like a clean one."""
    if name is not None and name not in known:
        raise InputError(f"there is no {what} {quoted(name)}{did_you_mean(name, known)}")


def width() -> int:
    default = os.get_terminal_size().columns if sys.stdout.isatty() else _PIPED_WIDTH
    columns = os.environ.get("COLUMNS", "")
    return max(40, int(columns) if columns.isdecimal() else default or _PIPED_WIDTH)


def print_text(lines: Iterable[str]) -> None:
    text = "\n".join(lines)
    # As bytes, since the bars are not in every encoding that a pipe may default to.
    click.echo((text if takes_colour(sys.stdout) else click.unstyle(text)).encode())


def print_json(value: object) -> None:
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(value)))
