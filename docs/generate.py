"""Writes docs/rules.md from the rules' own text, which `plimsoll explain` prints too."""

from pathlib import Path
from textwrap import fill

from webhook.engine.rules import RULES

PAGE = Path(__file__).with_name("rules.md")
OPENING = """\
<!-- Written by `make generate` from webhook/engine/rules/. -->
# The rules

Each message ends with the name of its rule, which an [exception](policy.md#exceptions) can name.
`plimsoll explain RULE` adds a refused and a corrected example."""


def _wrap(text: str) -> str:
    return fill(text, 100, break_on_hyphens=False)


def page() -> str:
    sections = (
        f"## {rule.name}\n\n{_wrap(rule.broken_when)}\n\n{_wrap(rule.why)}" for rule in RULES
    )
    return "\n\n".join([OPENING, *sections]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
