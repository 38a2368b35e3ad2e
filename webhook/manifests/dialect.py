r"""Makes libyaml scan text as kubectl's parser does, which is a port of an older libyaml.

              kubectl     libyaml
    [host:]   "host:"     an error
    "\'"      "'"         an error
    "\/"      an error    "/"
    [a?b]     an error    "a?b"
    U+FEFF    text        skipped at the start of a line

libyaml is given a placeholder for each such colon, backslash or mark, so offsets stay the same.
The placeholders are noncharacters, which Unicode sets aside for a program's internal use.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

_COLON, _BACKSLASH, _BYTE_ORDER_MARK = "\ufdd0", "\ufdd1", "\ufdd2"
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


class Stream:
    """The text for libyaml. Colons are masked if `real_colons` gives the offsets to leave alone."""

    def __init__(self, source: memoryview, real_colons: set[int] | None = None) -> None:
        self._pieces = decoded_pieces(source)
        self._offset = 0
        self._real_colons = real_colons

    def read(self, _size: int = 0) -> str:
        if not (piece := next(self._pieces, "")):
            return ""
        if self._real_colons is not None:
            piece = _COLON_BEFORE_INDICATOR.sub(self._mask_colon, piece)
            self._offset += len(piece)
        if "\\" in piece:
            piece = _ESCAPE.sub(lambda match: match[0] if match[1] else _BACKSLASH, piece)
        piece = piece.replace("\ufeff", _BYTE_ORDER_MARK)
        # kubectl ends the last line, so a block scalar there has its line break.
        return piece if piece.endswith("\n") else piece + "\n"

    def _mask_colon(self, match: re.Match[str]) -> str:
        return ":" if self._offset + match.start() in (self._real_colons or ()) else _COLON


def unmask(text: str, style: str) -> str:
    """The text of a scalar, without placeholders."""
    if style == '"' and f"{_BACKSLASH}/" in text:
        raise ValueError(r"kubectl does not know the escape \/; write / alone")
    text = text.replace(_COLON, ":").replace(_BYTE_ORDER_MARK, "\ufeff")
    return text.replace(_BACKSLASH, "" if style == '"' else "\\")


def find_real_colons(source: memoryview) -> set[int]:
    """A colon outside a scalar, as in `{"a":[1]}`, ends a key and must stay a colon."""
    scanner: Any = yaml.CBaseLoader(Stream(source, real_colons=set()))
    offsets = set()
    with suppress(yaml.YAMLError):  # The parser will meet the same error, and report it.
        for token in iter(scanner.get_token, None):
            if getattr(token, "plain", False) and token.value.startswith(_COLON):
                offsets.add(token.start_mark.index)
    return offsets
