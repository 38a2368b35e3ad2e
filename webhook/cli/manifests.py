"""How commands read manifests, and what they compare them with: a policy file, or a cluster."""

import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from webhook.cli.options import FILE, Command
from webhook.text import printable

if TYPE_CHECKING:
    from webhook.check.files import ManifestFiles
    from webhook.check.inputs import Inputs
    from webhook.kube.namespace import Namespace


def cluster_options(command: Command) -> Command:
    """`cluster`, `kubeconfig` and `context`, for `load_inputs`."""
    for option in (
        click.option("--context", metavar="NAME", help="With --cluster: the context to use."),
        click.option(
            "--kubeconfig", type=FILE, metavar="FILE", help="With --cluster: as for kubectl."
        ),
        click.option(
            "--cluster", is_flag=True, help="Use the cluster's policy, namespaces and quotas."
        ),
    ):
        command = option(command)
    return command


def chart_options(command: Command) -> Command:
    """`values` and `release`, for `open_files`."""
    for option in (
        click.option("--release", metavar="NAME", help="The release name to render charts with."),
        click.option(
            "--values",
            type=click.Path(exists=True, dir_okay=False),
            multiple=True,
            metavar="FILE",
            help="Values to render charts with. Repeat it for more; the last one wins.",
        ),
    ):
        command = option(command)
    return command


def open_files(
    paths: Sequence[str], values: tuple[str, ...], release: str | None
) -> "ManifestFiles":
    from webhook.check.files import ManifestFiles

    # Exiting removes the temporary copies, which being killed would leave behind.
    handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, handler))
    return ManifestFiles(paths, values, release)


def load_inputs(
    files: "ManifestFiles",
    policy: str | None,
    namespace: str,
    cluster: bool,
    kubeconfig: str | None,
    context: str | None,
    progress: Callable[[], None] = lambda: None,
) -> tuple["Inputs", dict[str, "Namespace"], list[str]]:
    """The input, the cluster's namespaces that it names, and notes on what could not be read."""
    from webhook.policy.load import load_policy

    if not cluster:
        if kubeconfig or context:
            raise click.UsageError("--kubeconfig and --context need --cluster")
        if not policy and (configured := files.repository.config.policy):
            policy = os.path.relpath(files.repository.in_config(configured))
        return files.load(load_policy(policy), printable(namespace), progress), {}, []
    from webhook.check.cluster import ClusterSettings

    settings = ClusterSettings(kubeconfig, context, policy)
    if click.get_current_context().get_parameter_source("namespace") is ParameterSource.DEFAULT:
        namespace = settings.default_namespace
    inputs = files.load(settings.policy, printable(namespace), progress)
    return inputs, settings.namespaces(inputs), settings.notes
