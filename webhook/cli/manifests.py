"""How commands read manifests, and what they compare them with: a policy file, or a cluster."""

import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from webhook.cli import options
from webhook.cli.options import FILE
from webhook.text import printable

if TYPE_CHECKING:
    from webhook.check.files import ManifestFiles
    from webhook.check.inputs import Inputs
    from webhook.kube.namespace import Namespace

chart_options: Callable[[Any], Any] = options.together(
    click.option(
        "--values",
        type=click.Path(exists=True, dir_okay=False),
        multiple=True,
        metavar="FILE",
        help="Values to render charts with. Repeat it for more; the last one wins.",
    ),
    click.option("--release", metavar="NAME", help="The release name to render charts with."),
)
"""`values` and `release`, for `open_files`."""

input_options: Callable[[Any], Any] = options.together(
    options.policy(),
    click.option(
        "-n",
        "--namespace",
        default="default",
        show_default=True,
        metavar="NAME",
        help="The namespace of objects that name none.",
    ),
    chart_options,
    click.option(
        "--cluster", is_flag=True, help="Use the cluster's policy, namespaces and quotas."
    ),
    click.option("--kubeconfig", type=FILE, metavar="FILE", help="With --cluster: as for kubectl."),
    click.option("--context", metavar="NAME", help="With --cluster: the context to use."),
)
"""Those, and the keywords of `load_inputs`."""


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
    progress: Callable[[], None] = lambda: None,
    *,
    policy: str | None,
    namespace: str,
    cluster: bool,
    kubeconfig: str | None,
    context: str | None,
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
