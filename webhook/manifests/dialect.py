r"""kubectl's YAML: it follows neither 1.1 nor 1.2, and its parser is a port of an older libyaml.

              kubectl     libyaml
    [host:]   "host:"     an error
    "\'"      "'"         an error
    "\/"      an error    "/"
    [a?b]     an error    "a?b"
    U+FEFF    text        skipped at the start of a line

libyaml is given a placeholder for each such colon, backslash or mark, so offsets stay the same.
The placeholders are noncharacters, which Unicode sets aside for a program's internal use. Each
document gets three that it does not use itself.
"""

import math
import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import yaml

from webhook.errors import InputError

_NONCHARACTERS = [chr(code) for code in range(0xFDD0, 0xFDF0)]
_WRITTEN_NONCHARACTER = re.compile(rb"\xef\xb7[\x90-\xaf]")
_ESCAPED_NONCHARACTER = re.compile(rb"\\(?:u|U0000)((?i:fd[de][0-9a-f]))")
_COLON_BEFORE_INDICATOR = re.compile(r":(?=[,?\[\]{}])")
_ESCAPE = re.compile(r"\\(?:(\\)|(?=['/]))")
_LINE_END = re.compile(rb"\n")
_PIECE_BYTES = 1 << 16


def decoded_pieces(source: memoryview) -> Iterator[str]:
    """Whole lines, a few at a time, so that a large document is never copied whole."""
    start = 0
    while start < len(source):
        line_end = _LINE_END.search(source, start + _PIECE_BYTES)
        end = line_end.end() if line_end else len(source)
        yield str(source[start:end], "utf-8", "replace")
        start = end


def with_line_feeds(text: str) -> str:
    """For counting lines. A lone CR ends one only in a text that has no LF. Offsets stay."""
    return text if "\n" in text else text.replace("\r", "\n")


class _Placeholders(NamedTuple):
    colon: str
    backslash: str
    byte_order_mark: str


class Stream:
    """The text for libyaml. Colons are masked if `real_colons` gives the offsets to leave alone."""

    def __init__(self, source: memoryview, real_colons: set[int] | None = None) -> None:
        self._source = source
        self._pieces = decoded_pieces(source)
        self._offset = 0
        self._real_colons = real_colons

    @cached_property
    def placeholders(self) -> _Placeholders:
        used = {each.decode() for each in _WRITTEN_NONCHARACTER.findall(self._source)}
        used |= {chr(int(each, 16)) for each in _ESCAPED_NONCHARACTER.findall(self._source)}
        unused = [each for each in _NONCHARACTERS if each not in used]
        if len(unused) < len(_Placeholders._fields):
            raise InputError("a document may use at most 29 of the characters U+FDD0 to U+FDEF")
        return _Placeholders(*unused[:3])

    def read(self, _size: int = 0) -> str:
        if not (piece := next(self._pieces, "")):
            return ""
        if self._real_colons is not None:
            piece = _COLON_BEFORE_INDICATOR.sub(self._mask_colon, piece)
            self._offset += len(piece)
        if "\\" in piece:
            piece = _ESCAPE.sub(self._mask_backslash, piece)
        if "\ufeff" in piece:
            piece = piece.replace("\ufeff", self.placeholders.byte_order_mark)
        # kubectl ends the last line, so a block scalar there has its line break.
        return piece if piece.endswith("\n") else piece + "\n"

    def unmask(self, text: str, style: str) -> str:
        """The text of a scalar, without placeholders."""
        colon, backslash, byte_order_mark = self.placeholders
        if style == '"' and f"{backslash}/" in text:
            raise ValueError(r"kubectl does not know the escape \/; write / alone")
        text = text.replace(colon, ":").replace(byte_order_mark, "\ufeff")
        return text.replace(backslash, "" if style == '"' else "\\")

    def _mask_colon(self, match: re.Match[str]) -> str:
        is_real = self._offset + match.start() in (self._real_colons or ())
        return ":" if is_real else self.placeholders.colon

    def _mask_backslash(self, match: re.Match[str]) -> str:
        return match[0] if match[1] else self.placeholders.backslash


def find_real_colons(source: memoryview) -> set[int]:
    """A colon outside a scalar, as in `{"a":[1]}`, ends a key and must stay a colon."""
    stream = Stream(source, real_colons=set())
    scanner: Any = yaml.CBaseLoader(stream)
    offsets = set()
    with suppress(yaml.YAMLError):  # The parser will meet the same error, and report it.
        for token in iter(scanner.get_token, None):
            if getattr(token, "plain", False) and token.value.startswith(stream.placeholders.colon):
                offsets.add(token.start_mark.index)
    return offsets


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
