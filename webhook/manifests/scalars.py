"""What an unquoted YAML scalar means to kubectl, which follows neither YAML 1.1 nor 1.2."""

import math
import re

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {"": None}
_WORDS |= {
    spelling: meaning
    for meaning, words in ((True, "y yes on true"), (False, "n no off false"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}

_INTEGER = re.compile(r"[-+]?(?:(0[0-7]+)|0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


def resolve(text: str) -> Scalar:
    """The value of an unquoted scalar. Dates, `1:30` and `.inf` stay text."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    digits = text if text[0] == "." else text.replace("_", "")
    if len(digits) < 1000 and (integer := _INTEGER.fullmatch(digits)):
        return int(digits, 8 if integer[1] else 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return text


def resolve_key(text: str) -> str:
    """An unquoted key. kubectl resolves it like a value, then spells that: `on` is "true"."""
    value = resolve(text)
    return str(value).lower() if isinstance(value, int) else text
