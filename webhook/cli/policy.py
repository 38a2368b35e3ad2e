"""`plimsoll policy`: validate a policy, show it in full, or print its schema."""

import sys

import click

from webhook.cli import options, output
from webhook.cli.options import FILE
from webhook.errors import InputError
from webhook.text import counted, printable


@click.group("policy")
def command() -> None:
    """Validate or show a policy, or print its JSON Schema."""


@command.command()
@click.argument("file", type=FILE)
@options.output_format()
def validate(file: str, format_: str) -> None:
    """Check the policy in FILE, or -. Exits with 0 if it is valid, and 2 if not."""
    from webhook.engine.clock import today
    from webhook.policy.load import PolicyError, load_policy
    from webhook.policy.provenance import entry_name

    try:
        policy = load_policy(file)
    except InputError as error:
        if format_ != "json":
            raise
        problems = error.problems if isinstance(error, PolicyError) else (error,)
        errors = [{"file": each.file, "line": each.line, "cause": each.cause} for each in problems]
        output.print_json({"valid": False, "errors": errors})
        sys.exit(2)

    warnings = [
        f"{entry_name('exceptions', index, exception.name)} expired on {exception.expires}"
        for index, exception in enumerate(policy.exceptions)
        if exception.has_expired(today())
    ]
    if format_ == "json":
        output.print_json({"valid": True, "digest": policy.digest, "warnings": warnings})
        return
    overrides = counted(len(policy.overrides), "override")
    exceptions = counted(len(policy.exceptions), "exception")
    click.echo(
        f"{printable(file)}: valid; extends {policy.preset}, with {overrides} and {exceptions}"
    )
    for warning in warnings:
        click.echo(f"warning: {printable(warning)}", err=True)


@command.command()
@click.argument("file", type=FILE, required=False)
@options.output_format()
def show(file: str | None, format_: str) -> None:
    """Print the policy in FILE with its preset merged in; without FILE, the default preset."""
    import yaml

    from webhook.engine.expand import expanded_policy
    from webhook.policy.load import load_policy

    document = expanded_policy(load_policy(file))
    if format_ == "json":
        output.print_json(document)
    else:
        click.echo(yaml.safe_dump(document, sort_keys=False), nl=False)


@command.command()
@click.option("--format", type=click.Choice(["json"]), default="json", expose_value=False)
def schema() -> None:
    """Print the JSON Schema of a policy, for editors."""
    from webhook.policy.schema import policy_schema

    output.print_json(policy_schema())
