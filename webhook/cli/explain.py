"""`plimsoll explain`: a rule, or where a manifest's settings come from."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

from webhook.cli import options, output
from webhook.cli.manifests import input_options, load_inputs, open_files
from webhook.errors import InputError
from webhook.text import did_you_mean, printable, quoted

if TYPE_CHECKING:
    from webhook.check.inputs import Inputs
    from webhook.kube.namespace import Namespace


def _complete(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    from webhook.engine.rules import RULES

    rules = [CompletionItem(rule.name) for rule in RULES if rule.name.startswith(typed)]
    return rules if rules and typed else [CompletionItem(typed, type="file")]


@click.command("explain", short_help="Explain a rule, or which settings apply to a manifest.")
@click.argument("subject", metavar="[RULE | PATH]", required=False, shell_complete=_complete)
@input_options
@options.output_format()
def command(
    subject: str | None, values: tuple[str, ...], release: str | None, format_: str, **settings: Any
) -> None:
    """List the rules, explain a RULE, or show the settings for each container in PATH."""
    from webhook.check.explain import rule_list, rule_page
    from webhook.engine.rules import RULES

    rules = {str(rule.name): rule for rule in RULES}
    if subject is not None and subject not in rules:
        if subject != "-" and not Path(subject).exists():
            hint = did_you_mean(subject, rules)
            raise InputError(f"{quoted(subject)} is neither a rule nor a file{hint}")
        files = open_files([subject], values, release)
        _explain_manifests(*load_inputs(files, **settings), format_)
    elif format_ == "json":
        output.print_json(rules[subject].text() if subject else [rule.text() for rule in RULES])
    else:
        click.echo(rule_page(rules[subject]) if subject else rule_list(RULES))


def _explain_manifests(
    inputs: "Inputs", live: dict[str, "Namespace"], notes: list[str], format_: str
) -> None:
    from webhook.check.explain import explain, settings_page
    from webhook.check.inputs import unchecked_notes
    from webhook.engine.clock import today

    workloads = list(explain(inputs, live, today()))
    if format_ == "json":
        output.print_json({"results": workloads})
    elif workloads:
        click.echo(settings_page(workloads))
    for line in (
        *inputs.notes,
        *unchecked_notes(inputs.unchecked),
        *notes,
        *(f"error: {error}" for error in inputs.errors),
    ):
        click.echo(printable(line), err=True)
    sys.exit(2 if inputs.errors else 0)
