"""`plimsoll audit`: what a policy would do to all that a cluster runs, once or continuously."""

import sys
import time
from datetime import UTC, datetime
from typing import Any

import click

from webhook.cli import options, output
from webhook.cli.continuous import continuous_options, run_continuously
from webhook.cli.inventory import kubectl_flags, open_inventory, source_options
from webhook.cli.usage import usage_options
from webhook.usage.sources import UsageOptions

_ONLY_ONCE = ("policy", "namespace", "saved", "format_")


@click.command("audit", short_help="Say what a policy would do to a cluster.")
@options.policy("A candidate, to compare with the live policy.")
@click.option("-n", "--namespace", metavar="NAME", help="Audit only this namespace.")
@source_options
@usage_options
@options.output_format("policy-report", "html")
@continuous_options
def command(
    policy: str | None,
    namespace: str | None,
    saved: tuple[str, ...],
    kubeconfig: str | None,
    context: str | None,
    usage: UsageOptions,
    format_: str,
    continuous: bool,
    **continuous_flags: Any,
) -> None:
    """Say which workloads would be denied, patched or put at risk, and if the nodes have room.

    The policy is the live one or, where Plimsoll is not installed, the default preset. Exits with
    0 if all is allowed, 1 if something would be denied or is at risk, and 2 if it could not audit.
    """
    from webhook.audit import as_json, as_policy_report, as_text
    from webhook.engine.clock import today
    from webhook.workloads.auditor import audit
    from webhook.workloads.report import AuditOptions

    flags = kubectl_flags(kubeconfig, context)
    audit_options = AuditOptions(today(), policy, namespace, flags, usage, format_ == "html")
    if continuous:
        options.forbid(_ONLY_ONCE, "does not go with --continuous")
        run_continuously(kubeconfig, context, audit_options, **continuous_flags)
        return
    options.forbid(tuple(continuous_flags), "needs --continuous")
    report = audit(open_inventory(saved, kubeconfig, context), audit_options)
    if format_ == "text":
        output.print_text(as_text.render(report, output.width()))
    elif format_ == "json":
        output.print_json(as_json.render(report))
    elif format_ == "html":
        from webhook.audit.page import page
        from webhook.recommend.report import recommend

        for piece in page.render(report, recommend(report), datetime.now(UTC)):
            click.echo(piece, nl=False)
    else:
        output.print_json(as_policy_report.render(report, int(time.time())))
    sys.exit(report.exit_code)
