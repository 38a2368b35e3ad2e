"""`plimsoll check`: show what the cluster will do to some manifests, and fix them."""

import atexit
import gc
import sys
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import click

from webhook.cli import options
from webhook.cli.manifests import input_options, load_inputs, open_files
from webhook.cli.options import FILE
from webhook.cli.output import print_diff, print_json, print_text, use_colour

if TYPE_CHECKING:
    from webhook.check.report import CheckReport


@click.command("check", short_help="Check manifests against a policy, or fix them.")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=FILE)
@input_options
@options.output_format("sarif", "github")
@click.option("--strict", is_flag=True, help="Count a needed default as a violation.")
@click.option("--since", metavar="REF", help="Fail only on what is new or worse since this commit.")
@click.option("--fail-unchecked", is_flag=True, help="Exit with 1 if anything was not checked.")
@click.option("--diff", is_flag=True, help="Print what --fix would change.")
@click.option("--fix", is_flag=True, help="Correct the files. --strict adds guessed defaults.")
def command(
    paths: tuple[str, ...],
    values: tuple[str, ...],
    release: str | None,
    format_: str,
    strict: bool,
    since: str | None,
    fail_unchecked: bool,
    diff: bool,
    fix: bool,
    **settings: Any,
) -> None:
    """Say what the cluster will do to the manifests in each PATH: a file, a folder or -.

    Kustomize overlays and Helm charts are rendered first, with your own kustomize and helm, as
    Flux or Argo CD would deploy them. A .plimsoll.yaml at the top of the repository can name the
    policy, paths to exclude, and builds.

    Exits with 0 if everything is allowed, 1 if something is denied, and 2 if it could not check.
    """
    # Nearly every object is needed until the end, so garbage collection would only cost time.
    gc.disable()
    atexit.register(gc.freeze)
    click.get_current_context().call_on_close(_resume_collection)

    from webhook.check.report import check_workloads
    from webhook.manifests.parser import ParseCache
    from webhook.reports.progress import Progress

    prints_manifest = fix and "-" in paths
    if prints_manifest and diff:
        raise click.UsageError("--fix prints the fixed input of -, so it cannot take --diff too")
    files = open_files(paths, values, release)
    files.with_fragments, revision = True, None
    if since is not None:
        from webhook.check.since import Revision

        revision = Revision(files, since)
    files.cache = ParseCache() if diff or fix else None
    with Progress("Reading", files.estimate_documents()) as bar:
        inputs, live, notes = load_inputs(files, bar.advance, **settings)
    if diff or fix:
        from webhook.check.fix import fix_to_policy
        from webhook.manifests.reader import STDIN

        steps = len(inputs.workloads) + (files.estimate_documents() if fix else 0)
        with Progress("Editing", steps) as bar:
            report, edited = fix_to_policy(
                files, inputs, live, strict=strict, write=fix, progress=bar.advance
            )
        if diff:
            print_diff("".join(file.diff() for file in edited))
        if prints_manifest:
            click.echo(files.contents.get(STDIN, b""), nl=False)
    else:
        report = check_workloads(inputs, live, strict=strict)
    if revision:
        revision.allow_old(report, inputs, live)
    report.notes += notes
    report.trace_sources()
    # Standard output is for the diff or the manifest, so that it can be piped.
    _print_report(report, format_, files.repository.from_top, err=diff or prints_manifest)
    fails = not report.allowed or report.unfixed or (fail_unchecked and report.unchecked)
    # A cycle is never freed once it is frozen, so exiting need not free each object in turn.
    kept: list[object] = [files, inputs, report]
    kept.append(kept)
    sys.exit(2 if report.errors else 1 if fails else 0)


def _resume_collection() -> None:
    """For a caller that goes on. Thawing makes every object old, which defers a collection."""
    gc.freeze()
    gc.unfreeze()
    gc.enable()


def _print_report(
    report: "CheckReport", format_: str, from_top: Callable[[str], str], *, err: bool
) -> None:
    if format_ == "text":
        from webhook.check.formats.as_text import TextWriter

        colour = use_colour(sys.stderr if err else sys.stdout)
        print_text(TextWriter(colour=colour).report(report), err=err)
    elif format_ == "json":
        from webhook.check.formats import as_json

        print_json(as_json.render(report), err=err)
    else:
        from webhook.check.formats.for_ci import github, sarif

        if format_ == "sarif":
            print_json(sarif(report, cache(from_top)), err=err)
        else:
            print_text(github(report, cache(from_top)), err=err)
