"""`plimsoll recommend`: sizes from what workloads use, shown or written into their files."""

import atexit
import gc
import sys

import click

from webhook.cli import options, output
from webhook.cli.inventory import open_inventory, source_options
from webhook.cli.manifests import chart_options, open_files
from webhook.cli.options import FILE
from webhook.cli.usage import usage_options
from webhook.usage.sources import UsageOptions


@click.command("recommend", short_help="Recommend sizes from measured use, or write them.")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=FILE)
@click.option(
    "-n",
    "--namespace",
    metavar="NAME",
    help="Size only this namespace. It is also that of objects in PATH that name none.",
)
@options.policy("The policy to pass. Without it, the live one or the default preset.")
@usage_options
@source_options
@chart_options
@options.output_format()
@click.option("--lower", is_flag=True, help="Also lower what three days of history show unused.")
@click.option("--diff", is_flag=True, help="Print what --fix would change.")
@click.option("--fix", is_flag=True, help="Write the sizes into the manifests in each PATH.")
def command(
    paths: tuple[str, ...],
    namespace: str | None,
    policy: str | None,
    usage: UsageOptions,
    saved: tuple[str, ...],
    kubeconfig: str | None,
    context: str | None,
    values: tuple[str, ...],
    release: str | None,
    format_: str,
    lower: bool,
    diff: bool,
    fix: bool,
) -> None:
    """Show each container's requests and limits, its peak, and the sizes that it needs.

    Exits with 0 if all the sizes pass the policy, 1 if some cannot, a quota or the nodes have no
    room for them, or a file could not be fixed, and 2 if it could not read its input.
    """
    if bool(paths) != (diff or fix):
        raise click.UsageError("--diff and --fix need a PATH, and a PATH needs one of them")
    if (values or release) and not paths:
        raise click.UsageError("--values and --release need the PATH of a chart")
    prints_manifest = fix and "-" in paths
    if "-" in paths and ((fix and diff) or "-" in saved):
        raise click.UsageError("a PATH of - goes with one of --diff and --fix, and not --from -")

    from webhook.engine.clock import today
    from webhook.errors import ClusterError
    from webhook.manifests.reader import STDIN
    from webhook.recommend import as_json, as_text
    from webhook.recommend.report import recommend
    from webhook.workloads.auditor import audit
    from webhook.workloads.report import AuditOptions

    atexit.register(gc.freeze)  # A last collection would only delay the exit.
    files = open_files(paths, values, release) if paths else None
    inventory = open_inventory(saved, kubeconfig, context)
    audit_options = AuditOptions(today(), policy, namespace, usage=usage, for_sizing=True)
    if (report := recommend(audit(inventory, audit_options), lower=lower)) is None:
        raise ClusterError("permission refused: sizing needs to list horizontalpodautoscalers")
    fixed = None
    if files:
        from webhook.recommend.files import fix_files

        fixed = fix_files(report, files, namespace or "default", write=fix)
        report = fixed.report
    if fixed and diff:
        output.print_diff("".join(file.diff() for file in fixed.edited))
    if files and prints_manifest:
        click.echo(files.contents.get(STDIN, b""), nl=False)
    # Standard output is for the diff or the manifest, so that it can be piped.
    err = diff or prints_manifest
    if format_ == "text":
        output.print_text(as_text.render(report, output.width(), fixed), err=err)
    else:
        output.print_json(as_json.render(report, fixed), err=err)
    sys.exit((fixed or report).exit_code)
