"""`plimsoll serve`."""

from typing import Any

import click

from webhook.cli.options import PORT, forbid

_WITHOUT_CLUSTER = ("policy", "tls_cert", "tls_key")
_WITH_CLUSTER = (
    "exclude_namespace",
    "no_baseline",
    "fail_open",
    "tls_secret",
    "certificate_lifetime",
    "revision",
)


@click.command("serve", context_settings={"show_default": True})
@click.option("--policy", metavar="FILE", help="Reloaded on change.  [default: the default preset]")
@click.option("--host", default="127.0.0.1", help="For --port and --ops-port; '' is every address.")
@click.option("--port", type=PORT, default=10250, help="/mutate and /validate, over TLS.")
@click.option("--ops-port", type=PORT, default=9090, help="/healthz, /readyz and /metrics.")
@click.option("--dry-run-host", default="127.0.0.1", help="For --dry-run-port.")
@click.option("--dry-run-port", type=PORT, default=8080, help="/dry-run and the playground.")
@click.option("--tls-cert", metavar="FILE", help="Reloaded on change.  [default: self-signed]")
@click.option("--tls-key", metavar="FILE", help="The key of --tls-cert.")
@click.option(
    "--max-review-mib", type=click.IntRange(1), default=32, help="The largest review allowed."
)
@click.option(
    "--lame-duck",
    type=click.IntRange(0),
    default=0,
    help="Seconds to keep serving after SIGTERM.",
)
@click.option(
    "--cluster-namespace",
    metavar="NAME",
    help="Run as a replica of the chart installed there. The flags below need this one.",
)
@click.option("--exclude-namespace", metavar="NAME", multiple=True, help="A namespace to ignore.")
@click.option("--no-baseline", is_flag=True, help="Enforce in existing namespaces too.")
@click.option(
    "--fail-open",
    type=click.Choice(["daemon-sets", "controllers", "everything"]),
    default="controllers",
    help="Whose pods are admitted while no replica answers.",
)
@click.option("--tls-secret", metavar="NAME", help="Use this Secret's certificate.")
@click.option(
    "--certificate-lifetime",
    type=click.IntRange(30, 10 * 365 * 86400),
    default=365 * 86400,
    help="Lifetime of a generated certificate, in seconds.",
)
@click.option("--revision", default="", help="The chart's revision, to tell old replicas from new.")
def command(cluster_namespace: str | None, **flags: Any) -> None:
    """Run the webhooks, the dry run and the playground."""
    from webhook.server.run import ServerOptions, serve

    policy, tls_cert, tls_key = (flags.pop(name) for name in _WITHOUT_CLUSTER)
    replica_flags = {name: flags.pop(name) for name in _WITH_CLUSTER}
    options = ServerOptions(**flags)
    if cluster_namespace:
        from webhook.cluster.client import Client
        from webhook.replica.provider import Replica, ReplicaOptions

        forbid(_WITHOUT_CLUSTER, "does not go with --cluster-namespace")
        serve(Replica(Client(), ReplicaOptions(cluster_namespace, **replica_flags)), options)
    else:
        from webhook.server.standalone import Standalone

        forbid(_WITH_CLUSTER, "needs --cluster-namespace")
        if bool(tls_cert) != bool(tls_key):
            raise click.UsageError("--tls-cert and --tls-key go together")
        serve(Standalone(policy, (tls_cert, tls_key) if tls_cert else None, options.host), options)
