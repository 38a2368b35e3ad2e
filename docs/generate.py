"""Writes docs/rules.md from the rules' own text, which `plimsoll explain` prints too."""

from pathlib import Path

from webhook.check.explain import rule_page
from webhook.engine.rules import RULES

PAGE = Path(__file__).with_name("rules.md")
OPENING = """\
<!-- Written by `make generate` from webhook/engine/rules/. -->
# The rules

Each message ends with the name of its rule, which an [exception](policy.md#exceptions) can name and
`plimsoll explain RULE` explains. Examples are a pod's `spec`, under the `default` preset unless a
policy is shown."""


def page() -> str:
    return "\n\n".join([OPENING, *map(rule_page, RULES)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
