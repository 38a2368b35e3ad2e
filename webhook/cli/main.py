"""The entry point: finds a subcommand, and turns a failure into a message and exit code 2."""

from importlib import import_module
from typing import Any

import click

from webhook import __version__
from webhook.errors import PlimsollError
from webhook.text import printable

COMMANDS = ("check", "explain", "policy", "serve", "audit", "recommend", "capacity", "allocatable")


class _Commands(click.Group):
    """Imports only the subcommand that runs: `check` must not wait for the server's libraries."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"webhook.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly, as for `| head`.
        except (PlimsollError, OSError) as error:  # The latter is most often a full disk.
            for line in str(error).split("\n"):
                click.echo(f"error: {printable(line)}", err=True)
            ctx.exit(2)


@click.group("plimsoll", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="plimsoll", message="%(prog)s %(version)s")
def main() -> None:
    """Resource policy for Kubernetes pods."""
