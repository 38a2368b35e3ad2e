"""`plimsoll audit`: what a policy would do to all that a cluster runs."""

import sys
import time
from typing import TYPE_CHECKING

import click

from webhook.cli import options, output
from webhook.cli.inventory import must_exist, open_inventory, source_options

if TYPE_CHECKING:
    from webhook.audit.report import Report
    from webhook.cluster.inventory.base import Inventory
    from webhook.policy.policy import Policy


@click.command("audit", short_help="Say what a policy would do to a cluster.")
@options.policy("A candidate, to compare with the live policy.")
@click.option("-n", "--namespace", metavar="NAME", help="Judge only this namespace.")
@source_options
@options.form("policy-report")
def command(
    policy: str | None,
    namespace: str | None,
    saved: tuple[str, ...],
    kubeconfig: str | None,
    context: str | None,
    form: str,
) -> None:
    """Say which workloads would be denied or patched, and whether the nodes can bear it.

    The policy is the live one or, where Plimsoll is not installed, the default preset. Exits with
    0 if all is allowed, 1 if something would be denied, and 2 if it could not audit.
    """
    from webhook.policy.load import load_policy
    from webhook.reports.audit import as_json, as_policy_report, as_text

    chosen = load_policy(policy)
    inventory = open_inventory(saved, kubeconfig, context)
    report = _audit(inventory, chosen, policy, namespace, saved=bool(saved))
    if form == "text":
        output.print_text(as_text.render(report, output.width()))
    elif form == "json":
        output.print_json(as_json.render(report))
    else:
        output.print_json(as_policy_report.render(report, int(time.time())))
    sys.exit(report.exit_code)


def _audit(
    inventory: "Inventory", chosen: "Policy", file: str | None, only: str | None, *, saved: bool
) -> "Report":
    """`chosen` is the policy in `file` or, without one, the default preset."""
    from webhook.audit.report import Basis
    from webhook.audit.survey import Survey
    from webhook.capacity.ledger import Ledger
    from webhook.engine.clock import today
    from webhook.errors import InputError

    live = inventory.installation.policy if inventory.installation else None
    policy, rival = (chosen, live) if file else (live or chosen, None)
    namespaces = inventory.namespaces(labels_matter=policy.reads_namespace_labels)
    must_exist("namespace", only, namespaces)

    survey = Survey(policy, rival, namespaces, Ledger(inventory.nodes()), only, today())
    survey.add_controllers(inventory.controllers(policy.workloads.values(), only))
    for pod in inventory.pods():
        survey.add_pod(pod)
    report = survey.report()
    if saved and not survey.has_seen_any:
        raise InputError("nothing to audit: the input holds no pods or workloads")
    report.basis = Basis(policy.digest, file, live.digest if live else None, saved)
    report.notes += inventory.notes
    return report
