"""`plimsoll serve`."""

import click

_PORT = click.IntRange(0, 65535)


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
) -> None:
    """Run the webhooks, the dry run and the playground."""
    from webhook.server.run import Options, serve
    from webhook.server.standalone import Standalone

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
    serve(Standalone(policy, (tls_cert, tls_key) if tls_cert and tls_key else None, host), options)
