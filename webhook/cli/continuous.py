"""The options of `plimsoll audit --continuous`."""

from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from webhook.cli.options import Command

if TYPE_CHECKING:
    from webhook.workloads.report import AuditOptions

_PORT = click.IntRange(0, 65535)
_OPTIONS = (
    click.option(
        "--continuous",
        is_flag=True,
        help="Keep auditing, and write Events, PolicyReports and metrics. The chart runs this.",
    ),
    click.option(
        "--interval",
        type=click.IntRange(1, 86400),
        metavar="SECONDS",
        default=600,
        show_default=True,
        help="With --continuous, the wait between passes.",
    ),
    click.option(
        "--host",
        default="127.0.0.1",
        show_default=True,
        help="For --ops-port; '' is all.",
    ),
    click.option(
        "--ops-port", type=_PORT, default=9090, show_default=True, help="/healthz and /metrics."
    ),
    click.option(
        "--page-port",
        type=_PORT,
        default=8080,
        show_default=True,
        help="The latest report as a page, always on 127.0.0.1.",
    ),
)
_ONLY_CONTINUOUS = ("interval", "host", "ops_port", "page_port")
_ONLY_ONCE = ("policy", "namespace", "saved", "format_")


def continuous_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def check_flags(is_continuous: bool) -> None:
    context = click.get_current_context()
    forbidden = _ONLY_ONCE if is_continuous else _ONLY_CONTINUOUS
    for each in (each for each in context.command.params if each.name in forbidden):
        if context.get_parameter_source(each.name or "") is ParameterSource.COMMANDLINE:
            relation = "does not go with" if is_continuous else "needs"
            raise click.UsageError(f"{each.opts[-1]} {relation} --continuous")


def run_continuously(
    kubeconfig: str | None,
    context: str | None,
    options: "AuditOptions",
    *,
    interval: int,
    host: str,
    ops_port: int,
    page_port: int,
) -> None:
    from webhook.cluster.client import Client
    from webhook.continuous.auditor import ContinuousAuditor
    from webhook.continuous.run import serve

    serve(
        ContinuousAuditor(Client(kubeconfig, context), options, interval), host, ops_port, page_port
    )
