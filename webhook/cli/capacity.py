"""`plimsoll capacity`: what the nodes hold, what more fits, and who is at risk."""

import sys
from typing import TYPE_CHECKING

import click

from webhook.cli import options, output
from webhook.cli.inventory import must_exist, open_inventory, source_options
from webhook.cli.options import FILE
from webhook.errors import InputError

if TYPE_CHECKING:
    from webhook.capacity.ledger import Ledger
    from webhook.capacity.report import FitView, NodeView
    from webhook.cluster.inventory.base import Inventory
    from webhook.policy.policy import Policy


@click.command("capacity", short_help="Account for every node, or see what more fits.")
@click.option("--node", metavar="NAME", help="One node, with its pods' CPU and eviction risk.")
@click.option("--fit", type=FILE, metavar="PATH", help="Count how many more of these would fit.")
@options.policy("Size --fit by this, not the live one.")
@click.option(
    "-n",
    "--namespace",
    metavar="NAME",
    help="Show its share too; with --fit, that of objects that name none. Totals are of all pods.",
)
@source_options
@options.form()
def command(
    node: str | None,
    fit: str | None,
    policy: str | None,
    namespace: str | None,
    saved: tuple[str, ...],
    kubeconfig: str | None,
    context: str | None,
    form: str,
) -> None:
    """Show each node's allocatable resources against its pods' requests and limits.

    Exits with 0, with 1 if a workload of --fit would be refused, and with 2 if it could not read.
    """
    from webhook.capacity.ledger import Ledger
    from webhook.capacity.report import FitView, NodeView, Overview, overview
    from webhook.reports.capacity import as_json, as_text

    if policy and fit is None:
        raise click.UsageError("--policy needs --fit")
    inventory = open_inventory(saved, kubeconfig, context)
    ledger = Ledger(inventory.nodes())
    if not ledger.accounts:
        raise InputError(f"the {'input holds' if saved else 'cluster has'} no nodes")
    must_exist("node", node, ledger.accounts)
    if namespace is not None and fit is None:
        must_exist("namespace", namespace, inventory.namespace_names())

    report: Overview | NodeView | FitView
    if fit is not None:
        report = _fit(inventory, ledger, fit, policy, namespace or "default", node)
    elif node is not None:
        report = _node(inventory, ledger, node, namespace)
    else:
        report = overview(ledger, inventory.pods(), namespace, inventory.notes)
    if form == "json":
        output.print_json(as_json.render(report))
    else:
        output.print_text(as_text.render(report, output.width()))
    sys.exit(int(isinstance(report, FitView) and any(each.refusals for each in report.fits)))


def _node(inventory: "Inventory", ledger: "Ledger", name: str, namespace: str | None) -> "NodeView":
    from webhook.capacity.report import NodeView
    from webhook.capacity.residents import residents

    node = ledger.accounts[name]
    return NodeView(node, residents(ledger, node, inventory.pods(name)), namespace, inventory.notes)


def _fit(
    inventory: "Inventory",
    ledger: "Ledger",
    path: str,
    policy_file: str | None,
    namespace: str,
    node: str | None,
) -> "FitView":
    from functools import cache

    from webhook.capacity.fit import fit
    from webhook.capacity.report import FitView, overview
    from webhook.check.batch import Batch
    from webhook.check.report import judge

    policy, notes = _policy(inventory, policy_file)
    inputs = Batch([path]).read(policy, namespace)
    live = inventory.namespaces(labels_matter=policy.reads_namespace_labels)
    judged = judge(inputs, live, strict=False)
    if judged.errors or not judged.checked:
        nothing = InputError("it holds no pods or workloads", path)
        raise InputError("\n".join(map(str, judged.errors or [nothing])))

    unknown = sorted({each.entry.namespace for each in judged.checked} - live.keys())
    notes += [f"namespace {name} was not found, so it is taken for a new one" for name in unknown]
    notes += judged.notes + overview(ledger, inventory.pods(), None, inventory.notes).notes
    nodes = [ledger.accounts[node]] if node else ledger.accounts.values()
    runtime_class = cache(inventory.runtime_class)
    return FitView([fit(each, nodes, runtime_class) for each in judged.checked], notes)


def _policy(inventory: "Inventory", file: str | None) -> tuple["Policy", list[str]]:
    """The one that admission would apply, and a note if there is none."""
    from webhook.capacity.fit import no_policy
    from webhook.policy.load import load_policy

    if file:
        return load_policy(file), []
    if inventory.installation:
        return inventory.installation.policy, []
    return no_policy(), ["Plimsoll was not found, so no defaults are added; --policy adds them"]
