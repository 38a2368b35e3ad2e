"""`plimsoll audit --continuous`, which the audit pod runs."""

from typing import TYPE_CHECKING, Any

import click

from webhook.cli.options import PORT, together

if TYPE_CHECKING:
    from webhook.workloads.report import AuditOptions


def _seconds(flag: str, default: int, text: str) -> Any:
    seconds = click.IntRange(1, 35 * 86400)
    return click.option(
        flag, type=seconds, metavar="SECONDS", default=default, show_default=True, help=text
    )


continuous_options = together(
    click.option(
        "--continuous",
        is_flag=True,
        help="Keep auditing, learn sizes, and write Events and metrics. The chart runs this.",
    ),
    _seconds("--interval", 600, "With --continuous, the wait between reports."),
    _seconds("--sample-interval", 60, "The wait between readings of use."),
    _seconds("--learning-period", 3 * 86400, "For how long a new limit must be measured."),
    click.option("--no-heal", is_flag=True, help="Neither resize nor evict running pods."),
    click.option(
        "--kubelet-account", metavar="NAME", help="Read kubelets directly, as this service account."
    ),
    click.option("--kubelet-insecure-tls", is_flag=True, help="Do not verify their certificates."),
    click.option("--cluster-name", default="", metavar="NAME", help="For the page's title."),
    click.option(
        "--host", default="127.0.0.1", show_default=True, help="For --ops-port; '' is all."
    ),
    click.option(
        "--ops-port", type=PORT, default=9090, show_default=True, help="/healthz and /metrics."
    ),
    click.option(
        "--page-port",
        type=PORT,
        default=8080,
        show_default=True,
        help="The latest report as a page, always on 127.0.0.1.",
    ),
)


def run_continuously(
    kubeconfig: str | None,
    context: str | None,
    options: "AuditOptions",
    *,
    kubelet_account: str | None,
    kubelet_insecure_tls: bool,
    cluster_name: str,
    host: str,
    ops_port: int,
    page_port: int,
    **flags: Any,
) -> None:
    from msgspec.structs import replace

    from webhook.cluster.client import Client
    from webhook.cluster.kubelet import KubeletClient
    from webhook.continuous.auditor import ContinuousAuditor
    from webhook.continuous.run import serve

    client = Client(kubeconfig, context)
    options = replace(options, cluster_name=cluster_name)
    if kubelet_account:
        direct = KubeletClient(client, kubelet_account, insecure=kubelet_insecure_tls)
        options = replace(options, usage=replace(options.usage, direct=direct))
    serve(ContinuousAuditor(client, options, **flags), host, ops_port, page_port)
