"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import click
import pytest
import yaml
from click.testing import CliRunner

from docs import generate
from tests.support.objects import broken, decision, namespace_with, policy
from webhook.cli.main import main
from webhook.engine.rules import RULES
from webhook.policy.load import parse_policy

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def test_the_rules_page_is_current():
    assert generate.PAGE.read_text() == generate.page(), "run `make generate`"


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_a_rules_example_breaks_only_that_rule_and_its_correction_none(rule):
    namespace = namespace_with(*filter(None, [yaml.safe_load(rule.beside)]))

    refused, corrected = (
        decision({"spec": yaml.safe_load(spec)}, rule.policy, namespace=namespace)
        for spec in (rule.broken, rule.corrected)
    )

    assert [each.rule for each in (*refused.violations, *refused.advice)] == [rule.name]
    assert refused.allowed == (rule.name == "heap")
    assert (broken(corrected), corrected.advice) == ([], [])


@pytest.mark.parametrize("text", blocks(ROOT / "docs/policy.md", "yaml"))
def test_a_policy_example_loads(text):
    loaded = parse_policy(text.encode(), "example") if "kind: Res" in text else policy(text)

    assert loaded.written


def test_the_readmes_check_prints_what_it_shows(monkeypatch):
    (shown,) = blocks(ROOT / "README.md", "console")
    command, _, output = shown.partition("\n")
    monkeypatch.chdir(ROOT)

    assert CliRunner().invoke(main, shlex.split(command)[2:]).stdout == output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_flag_exists(page):
    said = re.findall(r"(?:^|\$ |`|\| |bin/)plimsoll ([a-z][^`|#\n]*)", page.read_text(), re.M)
    for name, *words in map(str.split, said):
        command = main.get_command(None, name)
        if isinstance(command, click.Group) and words:
            command = command.commands[words[0]]
        flags = {flag for parameter in command.params for flag in parameter.opts}

        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= flags


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page

        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
