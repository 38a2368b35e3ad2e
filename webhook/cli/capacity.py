"""`plimsoll capacity`: node totals, eviction risk, and how many more replicas fit."""

import sys
from functools import cache, partial
from typing import TYPE_CHECKING

import click

from webhook.cli import options, output
from webhook.cli.inventory import open_inventory, source_options
from webhook.cli.manifests import chart_options, open_files
from webhook.cli.options import FILE
from webhook.errors import InputError

if TYPE_CHECKING:
    from webhook.capacity.report import FitReport
    from webhook.check.files import ManifestFiles
    from webhook.cluster.inventory.base import Inventory


@click.command("capacity", short_help="Show each node's totals, or how many more replicas fit.")
@click.option("--node", metavar="NAME", help="One node, with its pods' CPU and eviction risk.")
@click.option("--fit", type=FILE, metavar="PATH", help="Count how many more of these would fit.")
@chart_options
@options.policy("Size --fit by this policy, not the live one.")
@click.option(
    "-n",
    "--namespace",
    metavar="NAME",
    help="Show its share too; with --fit, that of objects that name none. Totals are of all pods.",
)
@source_options
@options.output_format()
def command(
    node: str | None,
    fit: str | None,
    values: tuple[str, ...],
    release: str | None,
    policy: str | None,
    namespace: str | None,
    saved: tuple[str, ...],
    kubeconfig: str | None,
    context: str | None,
    format_: str,
) -> None:
    """Show each node's allocatable resources against its pods' requests and limits.

    Exits with 0, with 1 if a workload of --fit would be refused, and with 2 if it could not read.
    """
    from webhook.capacity import as_json, as_text
    from webhook.capacity.report import CapacityReport, FitReport, cluster_report, node_report

    for flag, given in {"--policy": policy, "--values": values, "--release": release}.items():
        if given and fit is None:
            raise click.UsageError(f"{flag} needs --fit")
    inventory = open_inventory(saved, kubeconfig, context)
    report: CapacityReport
    if fit is not None:
        files = open_files([fit], values, release)
        report = _fit(inventory, fit, files, policy, namespace or "default", node)
    elif node is not None:
        report = node_report(inventory, node, namespace)
    else:
        report = cluster_report(inventory, namespace)
    if format_ == "json":
        output.print_json(as_json.render(report))
    else:
        output.print_text(as_text.render(report, output.width()))
    is_refused = isinstance(report, FitReport) and any(each.refusals for each in report.fits)
    sys.exit(1 if is_refused else 0)


def _fit(
    inventory: "Inventory",
    path: str,
    files: "ManifestFiles",
    policy_file: str | None,
    namespace: str,
    node: str | None,
) -> "FitReport":
    from webhook.capacity.fit import fit, no_policy
    from webhook.capacity.report import FitReport, read_nodes
    from webhook.check.report import check_workloads
    from webhook.cluster.installation import SWITCHED_OFF
    from webhook.policy.load import load_policy

    cluster = read_nodes(inventory, node, None)
    installation, notes = inventory.installation(), []
    if policy_file:
        policy = load_policy(policy_file)
    elif installation:
        policy = installation.policy
        if installation.switched_off:
            notes.append(SWITCHED_OFF)
    else:
        policy = no_policy()
        notes.append("Plimsoll was not found, so no defaults are added; --policy adds them")
    inputs = files.load(policy, namespace)
    live = inventory.namespaces(installation, policy)
    unknown = sorted({each.namespace for each in inputs.workloads} - live.keys())
    checked = check_workloads(inputs, live | {name: live[name] for name in unknown}, strict=False)
    if checked.errors:
        raise InputError("\n".join(map(str, checked.errors)))
    if not checked.results:
        raise InputError("it holds no pods or workloads", path)

    notes += [f"namespace {name} was not found, so it is treated as a new one" for name in unknown]
    for pod in inventory.pods():
        cluster.add_pod(pod)
    nodes = [cluster.nodes[node]] if node else cluster.nodes.values()
    count = partial(fit, nodes, cache(inventory.runtime_classes), cache(inventory.device_classes))
    fits = [
        count(each.namespace, each.name, each.source, each.pod, decision)
        for each, decision in ((result.workload, result.decision) for result in checked.results)
    ]
    return FitReport(fits, notes + checked.notes + inventory.notes + cluster.notes)
