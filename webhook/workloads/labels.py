"""Namespace labels that were meant to set the mode, and do nothing."""

from collections.abc import Iterator

from webhook.kube.namespace import MODE_LABEL, Namespace
from webhook.text import did_you_mean, quoted, typo_hint

_VALUES = ("enforce", "warn", "audit")


def mode_label_typos(namespace: Namespace) -> Iterator[str]:
    for key, value in namespace.labels.items():
        if key == MODE_LABEL:
            hint = did_you_mean(value or "", _VALUES) or "; use enforce or warn"
            hint = "" if value in _VALUES else hint
        elif "plimsoll" in key.lower() and key.lower().endswith("mode"):
            hint = f'; did you mean "{MODE_LABEL}"?'
        else:
            hint = typo_hint(key, (MODE_LABEL,))
        if hint:
            label = quoted(f"{key}={value or ''}")
            yield f"the label {label} on namespace {quoted(namespace.name)} has no effect{hint}"
