"""What a YAML scalar means to kubectl, which follows neither YAML 1.1 nor 1.2."""

import math
import re
from base64 import b64decode
from functools import lru_cache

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
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_TAGGED_TYPES = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}


def resolve(text: str) -> Scalar:
    """The value of an unquoted scalar. Dates and `1:30` stay text, and `2e9` is an integer."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    # After a leading dot, Go allows an underscore only between digits.
    digits = re.sub(r"(?<=\d)_(?=\d)", "", text) if text[0] == "." else text.replace("_", "")
    if len(digits) < 1000 and (match := _INTEGER.fullmatch(digits)):
        integer = int(digits, 8 if match[1] else 0)
        if -(2**63) <= integer < 2**64:
            return integer if integer < 2**63 else float(integer)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


resolve_short = lru_cache(maxsize=4096)(resolve)
"""Also saves memory, since equal texts become one object."""


def resolve_tagged(text: str, tag: str) -> Scalar:
    """The value of a scalar with a tag such as `!!int`. An unknown tag leaves it as text."""
    name = tag.removeprefix("tag:yaml.org,2002:")
    if name == "binary":
        return b64decode(text.replace("\n", ""), validate=True).decode(errors="replace")
    if name not in _TAGGED_TYPES:
        return text
    if type(value := resolve(text)) not in _TAGGED_TYPES[name]:
        raise ValueError(f"this value is not a !!{name}")
    return value


def as_key(value: object) -> str:
    """kubectl resolves a key like a value, then turns it into text: `on` becomes "true"."""
    if not isinstance(value, str | int | float):
        raise ValueError("a key must be text, not null, a mapping or a list")
    if isinstance(value, float) and not math.isfinite(value):
        return str(value).replace("inf", ".inf").replace("nan", ".nan")
    return value if isinstance(value, str) else str(value).lower()
