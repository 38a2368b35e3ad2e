"""Where commands read from: a cluster, or a saved copy of one."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from webhook.cli.options import FILE, together

if TYPE_CHECKING:
    from webhook.cluster.inventory.base import Inventory


# `saved`, `kubeconfig` and `context`, for `open_inventory`.
source_options = together(
    click.option(
        "--from",
        "saved",
        type=FILE,
        metavar="FILE",
        multiple=True,
        help="Read a saved `kubectl get -o json|yaml`, or -, not the cluster. May be repeated.",
    ),
    click.option("--kubeconfig", type=FILE, metavar="FILE", help="As for kubectl."),
    click.option("--context", metavar="NAME", help="The kubeconfig's context to use."),
)


def kubectl_flags(kubeconfig: str | None, context: str | None) -> tuple[str, ...]:
    """For the commands that a report prints, which must not reach another cluster."""
    given = {"--kubeconfig": kubeconfig and str(Path(kubeconfig).absolute()), "--context": context}
    return tuple(f"{flag}={value}" for flag, value in given.items() if value)


def open_inventory(
    saved: tuple[str, ...], kubeconfig: str | None, context: str | None
) -> "Inventory":
    if not saved:
        from webhook.cluster.client import Client
        from webhook.cluster.inventory.live import LiveInventory

        return LiveInventory(Client(kubeconfig, context))
    if kubeconfig or context:
        raise click.UsageError("--from does not go with --kubeconfig or --context")
    from webhook.cluster.inventory.saved import SavedInventory

    return SavedInventory(saved)
