"""`plimsoll serve`."""

from datetime import timedelta

import click
from click.core import ParameterSource

_PORT = click.IntRange(0, 65535)
_WITHOUT_CLUSTER = ("policy", "tls_cert", "tls_key")
_WITH_CLUSTER = (
    "exclude_namespace",
    "no_baseline",
    "tls_secret",
    "certificate_lifetime",
    "revision",
)


@click.command("serve", context_settings={"show_default": True})
@click.option("--policy", metavar="FILE", help="Reloaded on change.  [default: the default preset]")
@click.option("--host", default="127.0.0.1", help="For --port and --ops-port; '' is every address.")
@click.option("--port", type=_PORT, default=10250, help="/mutate and /validate, over TLS.")
@click.option("--ops-port", type=_PORT, default=9090, help="/healthz, /readyz and /metrics.")
@click.option("--dry-run-host", default="127.0.0.1", help="For --dry-run-port.")
@click.option("--dry-run-port", type=_PORT, default=8080, help="/dry-run and the playground.")
@click.option("--tls-cert", metavar="FILE", help="Reloaded on change.  [default: self-signed]")
@click.option("--tls-key", metavar="FILE", help="The key of --tls-cert.")
@click.option(
    "--max-review-mib", type=click.IntRange(1), default=32, help="The largest review taken."
)
@click.option(
    "--lame-duck",
    type=click.IntRange(0),
    default=0,
    help="Seconds to keep answering after SIGTERM.",
)
@click.option(
    "--cluster-namespace",
    metavar="NAME",
    help="Run as a replica of the chart installed there. The flags below need this one.",
)
@click.option("--exclude-namespace", metavar="NAME", multiple=True, help="One that is left out.")
@click.option("--no-baseline", is_flag=True, help="Enforce in existing namespaces too.")
@click.option("--tls-secret", metavar="NAME", help="Serve this Secret's pair, and make none.")
@click.option(
    "--certificate-lifetime",
    type=click.IntRange(30, 10 * 365 * 86400),
    default=365 * 86400,
    help="Seconds that a certificate made here lasts.",
)
@click.option("--revision", default="", help="The chart's, to tell old replicas from new.")
def command(
    *,
    policy: str | None,
    host: str,
    port: int,
    ops_port: int,
    dry_run_host: str,
    dry_run_port: int,
    tls_cert: str | None,
    tls_key: str | None,
    max_review_mib: int,
    lame_duck: int,
    cluster_namespace: str | None,
    exclude_namespace: tuple[str, ...],
    no_baseline: bool,
    tls_secret: str | None,
    certificate_lifetime: int,
    revision: str,
) -> None:
    """Run the webhooks, the dry run and the playground."""
    from webhook.server.run import Options, serve

    if cluster_namespace:
        _refuse(_WITHOUT_CLUSTER, "does not go with --cluster-namespace")
    else:
        _refuse(_WITH_CLUSTER, "needs --cluster-namespace")
    if bool(tls_cert) != bool(tls_key):
        raise click.UsageError("--tls-cert and --tls-key go together")
    options = Options(
        host=host,
        port=port,
        ops_port=ops_port,
        dry_run_host=dry_run_host,
        dry_run_port=dry_run_port,
        max_body=max_review_mib << 20,
        lame_duck=lame_duck,
    )
    if cluster_namespace:
        from webhook.cluster.client import Client
        from webhook.cluster.replica.source import Replica, Settings

        settings = Settings(
            namespace=cluster_namespace,
            revision=revision,
            excluded=frozenset(exclude_namespace),
            baseline=not no_baseline,
            tls_secret=tls_secret,
            certificate_lifetime=timedelta(seconds=certificate_lifetime),
        )
        serve(Replica(Client(), settings), options)
    else:
        from webhook.server.standalone import Standalone

        tls_files = (tls_cert, tls_key) if tls_cert and tls_key else None
        serve(Standalone(policy, tls_files, host), options)


def _refuse(names: tuple[str, ...], why: str) -> None:
    context = click.get_current_context()
    for name in names:
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name.replace('_', '-')} {why}")
