"""`plimsoll check`: what the cluster will do to some manifests, and mending them."""

import atexit
import gc
import sys
from typing import TYPE_CHECKING

import click

from webhook.cli import options
from webhook.cli.options import FILE
from webhook.errors import InputError
from webhook.reports.colour import takes_colour
from webhook.text import printable

if TYPE_CHECKING:
    from webhook.check.batch import Batch
    from webhook.check.inputs import Inputs
    from webhook.check.mend import Mended
    from webhook.check.report import Report


@click.command("check", short_help="Check manifests against a policy, or fix them.")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=FILE)
@options.policy()
@options.default_namespace
@options.form("sarif", "github")
@click.option("--strict", is_flag=True, help="Count a needed default as a violation.")
@click.option("--diff", is_flag=True, help="Print what --fix would change.")
@click.option("--fix", is_flag=True, help="Write missing and corrected resources into the files.")
def command(
    paths: tuple[str, ...],
    policy: str | None,
    namespace: str,
    form: str,
    strict: bool,
    diff: bool,
    fix: bool,
) -> None:
    """Say what the cluster will do to the manifests in each PATH: a file, a folder or -.

    Exits with 0 if all is allowed, 1 if something is denied, and 2 if it could not check.
    """
    # Nearly all that is made is kept to the end, so collecting would only cost time.
    gc.disable()
    atexit.register(gc.freeze)
    click.get_current_context().call_on_close(gc.enable)

    from webhook.check.batch import Batch
    from webhook.check.report import judge
    from webhook.policy.load import load_policy
    from webhook.reports.progress import Progress

    filters = fix and "-" in paths
    if filters and diff:
        raise click.UsageError("--fix prints the mended input of -, so it cannot take --diff too")
    rules, batch = load_policy(policy), Batch(paths)

    def read() -> "Inputs":
        with Progress("Reading", batch.documents) as bar:
            return batch.read(rules, printable(namespace), bar.advance)

    inputs = read()
    fixed, unfixed = _mend(batch, inputs, diff=diff, fix=fix) if diff or fix else ([], [])
    report = judge(read() if fixed else inputs, {}, strict=strict)
    report.fixed, report.unfixed = fixed, unfixed
    report.fixable &= not (diff or fix)
    # Standard output is for the diff or the manifest, so that it can be piped.
    _print(report, form, err=diff or filters)
    sys.exit(2 if report.errors else 0 if report.allowed and not unfixed else 1)


def _mend(
    batch: "Batch", inputs: "Inputs", *, diff: bool, fix: bool
) -> tuple[list[str], list[InputError]]:
    """The files that were rewritten, and why others could not be."""
    from webhook.check.mend import mend
    from webhook.manifests.editor import write_file
    from webhook.manifests.reader import STDIN
    from webhook.reports.progress import Progress

    with Progress("Editing", len(inputs.entries)) as bar:
        edited, unfixed = mend(inputs, batch.files, bar.advance)
    for each in edited if diff else ():
        _print_diff(each, batch.files[each.name])
    fixed = []
    for each in edited if fix else ():
        try:
            if each.name != STDIN:
                write_file(each.name, each.data, was=batch.files[each.name])
        except InputError as error:
            unfixed.append(error)
        else:
            batch.files[each.name] = each.data
            fixed.append(each.name)
    if fix and STDIN in batch.files:
        click.echo(batch.files[STDIN], nl=False)
    return fixed, unfixed


def _print_diff(mended: "Mended", data: bytes) -> None:
    from webhook.manifests.diff import diff
    from webhook.manifests.reader import decode

    lines = diff(printable(mended.name), decode(data), mended.splices)
    if not sys.stdout.isatty():
        click.echo("".join(lines).encode(), nl=False)
        return
    for line in "".join(lines).replace("\r\n", "\n").expandtabs(4).split("\n")[:-1]:
        colour = {"+": "green", "-": "red", "@": "cyan"}.get(line[:1])
        click.secho(printable(line), fg=colour, color=takes_colour(sys.stdout))


def _print(report: "Report", form: str, *, err: bool) -> None:
    if form == "text":
        from webhook.reports.check import as_text

        colour = takes_colour(sys.stderr if err else sys.stdout)
        printed = as_text.render(report, colour=colour).encode()
    elif form == "github":
        from webhook.reports.check import as_github

        printed = as_github.render(report).encode()
    else:
        from msgspec.json import format as indented

        from webhook.reports.check import as_json, as_sarif

        printed = indented((as_json if form == "json" else as_sarif).render(report)) + b"\n"
    click.echo(printed, nl=False, err=err)
