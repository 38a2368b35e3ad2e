"""`plimsoll allocatable`: the kubelet's formula, step by step."""

import click

from webhook.cli import options, output


@click.command("allocatable", short_help="Work out what a node will offer to pods.")
@click.option(
    "--capacity",
    metavar="LIST",
    required=True,
    help="Such as cpu=16,memory=32Gi,ephemeral-storage=100Gi.",
)
@click.option("--kube-reserved", metavar="LIST", default="", help="Such as cpu=1,memory=2Gi.")
@click.option("--system-reserved", metavar="LIST", default="", help="Spelt in the same way.")
@click.option(
    "--eviction-hard",
    metavar="LIST",
    default="memory.available<100Mi,nodefs.available<10%",
    show_default=True,
    help="Quote it. As in the kubelet, a signal that is left out has no threshold.",
)
@options.output_format()
def command(
    capacity: str, kube_reserved: str, system_reserved: str, eviction_hard: str, format_: str
) -> None:
    """Subtract the reservations and the hard eviction thresholds from a node's capacity."""
    from webhook.capacity.allocatable import allocatable_steps
    from webhook.capacity.as_text import allocatable_table
    from webhook.reports.amounts import quantities

    steps = allocatable_steps(capacity, kube_reserved, system_reserved, eviction_hard)
    if format_ == "json":
        output.print_json(quantities(steps["allocatable"]))
    else:
        output.print_text(allocatable_table(steps, output.width()))
