"""Builds the value and the outline of one YAML document, in one pass over libyaml's events.

PyYAML's own composer is not used: it recurses without limit, in C, and forgets where aliases are.
"""

import math
from collections.abc import Callable
from typing import Any

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from webhook.errors import InputError, TooLargeError
from webhook.manifests import dialect
from webhook.manifests.outline import ROW, Outline, Step, Style
from webhook.text import quoted

# docs/check.md states these limits.
MAX_BYTES = 128 << 20
MAX_DEPTH = 200
MAX_VALUES = 5_000_000
"""In one YAML document."""
MAX_EXPANSION = 100
"""How many times its written size a document may grow to through aliases: about kubectl's own."""
MAX_ALIASED = 400_000
"""How many values aliases may add to one document."""

TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"


PackItem = Callable[[Any, Outline], Any]
"""Gives something smaller to keep in place of an item of a List, as soon as that is parsed."""

# Looking up a member of an enum is slow, and these are needed for every value.
_SCALAR, _FLOW, _BLOCK = Style.SCALAR, Style.FLOW, Style.BLOCK
_pack = ROW.pack
_SHORT_TEXT = 64


def parse(
    source: memoryview, strict: bool = False, pack_item: PackItem | None = None
) -> tuple[Any, Outline]:
    """With `strict`, nothing written may be ignored. An error's line counts from the start."""
    real_colons = None
    while True:
        parser = _Parser(dialect.Stream(source, real_colons), strict, pack_item)
        try:
            return parser.document(len(source)), parser.outline
        except TooLargeError as error:
            raise TooLargeError(error.cause, line=_locate(source, parser.offset)[0]) from None
        except ValueError as error:
            raise _invalid(str(error), source, parser.offset) from None
        except yaml.reader.ReaderError as error:
            cause = f"the character U+{error.character:04X} is not allowed in YAML; is this text?"
            offset = str(source, "utf-8", "replace").find(chr(error.character))
            raise InputError(cause, line=_locate(source, offset)[0]) from None
        except yaml.MarkedYAMLError as error:
            if error.problem != "found unexpected ':'" or real_colons is not None:
                raise _syntax_error(error, source) from None
        real_colons = dialect.find_real_colons(source)


def measure(value: Any) -> tuple[int, int]:
    """How many values this holds, counting a long text as several, and how deeply they nest."""
    size, depth, level = 0, 0, [value]
    while level:
        size += len(level) + sum(len(each) // _SHORT_TEXT for each in level if type(each) is str)
        nested = [each for each in level if type(each) in (dict, list)]
        depth += bool(nested)
        level = [v for each in nested for v in (each.values() if type(each) is dict else each)]
    return size, depth


class _Parser:
    def __init__(self, stream: dialect.Stream, strict: bool, pack_item: PackItem | None) -> None:
        self.outline = Outline()
        self.offset = 0
        """Where the latest key or value starts, which is where an error is reported."""
        self._next: Any = yaml.CBaseLoader(stream).get_event
        self._stream = stream
        self._strict = strict
        self._pack_item = pack_item
        self._anchors: dict[str, tuple[Any, int]] = {}
        """Each value, and how many values aliases added within it."""
        self._aliased = 0

    def document(self, size: int) -> Any:
        self._next()
        if type(self._next()) is yaml.StreamEndEvent:
            return None
        value = self._value(self._next(), None, None, 1, False)
        # A line of `...` ends the document, and kubectl reads no further.
        ended = self._next().explicit and not self._strict
        if not ended:
            self._expect_end()
        if self._aliased > MAX_EXPANSION * (len(self.outline.steps) + size // _SHORT_TEXT):
            self.offset = self.outline.latest().start
            raise TooLargeError(f"aliases expand this document over {MAX_EXPANSION} times")
        return value

    def _expect_end(self) -> None:
        event = self._next()
        self.offset = event.start_mark.index
        if type(event) is not yaml.StreamEndEvent:
            raise ValueError("kubectl would ignore the rest; put a line of ---, ended by LF, here")

    def _value(self, event: Any, step: Step, key_at: int | None, depth: int, in_flow: bool) -> Any:
        outline = self.outline
        first_row = len(outline.steps)
        self.offset = start = event.start_mark.index
        event_type = type(event)
        value: Any
        if event_type is ScalarEvent:
            value, style, end = self._scalar(event, in_flow), _SCALAR, event.end_mark.index
            if type(value) is float and not math.isfinite(value):
                raise ValueError(f"kubectl cannot send the number {event.value}; put it in quotes")
        elif event_type is AliasEvent:
            value, style, end = self._alias(event, depth), Style.ALIAS, event.end_mark.index
        else:
            if depth > MAX_DEPTH:
                raise TooLargeError(TOO_DEEP)
            if anchor := event.anchor:
                self._anchors.pop(anchor, None)
            aliased_before, in_flow = self._aliased, event.flow_style
            if event_type is MappingStartEvent:
                value, closing = self._mapping(first_row, depth + 1, in_flow)
            else:
                pack = self._pack_item if depth == 2 and step == "items" else None
                value, closing = self._sequence(depth + 1, in_flow, pack)
            if anchor:
                self._anchors.setdefault(anchor, (value, self._aliased - aliased_before))
            # A block's closing event is at whatever comes next, past comments and blank lines.
            style, end = (_FLOW, closing.end_mark.index) if in_flow else (_BLOCK, outline.rows[-2])
        if first_row > MAX_VALUES:
            raise TooLargeError(f"over {MAX_VALUES:,} values")
        entry_start = start if key_at is None else key_at
        outline.steps.append(step)
        outline.rows.frombytes(_pack(first_row, entry_start, start, end, style))
        return value

    def _scalar(self, event: Any, in_flow: bool) -> Any:
        value = text = event.value
        if not text.isascii():
            value = text = self._stream.unmask(text, event.style)
        if in_flow and "?" in text and not event.style:
            raise ValueError("inside [] or {}, kubectl needs quotes around text that has a ?")
        if event.tag:
            value = dialect.resolve_tagged(text, event.tag)
        elif not event.style:
            is_short = len(text) < _SHORT_TEXT
            value = dialect.resolve_short(text) if is_short else dialect.resolve(text)
        if event.anchor:
            self._anchors[event.anchor] = value, 0
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            alias = quoted("*" + event.anchor)
            raise ValueError(f"{alias} names no anchor completed earlier in this document")
        value, aliased_within = self._anchors[event.anchor]
        size, height = measure(value)
        self._aliased += max(size, aliased_within)
        if self._aliased > MAX_ALIASED:
            raise TooLargeError(f"aliases add over {MAX_ALIASED:,} values")
        if depth + height - 1 > MAX_DEPTH:
            raise TooLargeError(TOO_DEEP)
        return value

    def _sequence(self, depth: int, in_flow: bool, pack: PackItem | None) -> tuple[list[Any], Any]:
        items: list[Any] = []
        while type(event := self._next()) is not SequenceEndEvent:
            items.append(self._value(event, len(items), None, depth, in_flow))
            if pack:
                items[-1] = pack(items[-1], self.outline)
        return items, event

    def _mapping(self, first_row: int, depth: int, in_flow: bool) -> tuple[dict[str, Any], Any]:
        mapping: dict[str, Any] = {}
        merged: set[str] = set()
        while type(event := self._next()) is not MappingEndEvent:
            self.offset = key_at = event.start_mark.index
            if type(event) is ScalarEvent:
                key = self._scalar(event, in_flow)
            else:
                key = self._alias(event, depth) if type(event) is AliasEvent else None
            if type(key) is not str:
                key = dialect.as_key(key)
            if key == "<<" and _is_merge(event):
                fields = self._merged_fields(key_at, depth, in_flow)
                self._replace_keys(fields.keys() & mapping.keys() - merged, first_row)
                merged.update(fields)
                mapping.update(fields)
                continue
            if key in merged:
                merged.remove(key)
            elif self._strict and key in mapping:
                raise ValueError(f"{quoted(key)} is given twice, so the first would be lost")
            mapping[key] = self._value(self._next(), key, key_at, depth, in_flow)
        return mapping, event

    def _merged_fields(self, key_at: int, depth: int, in_flow: bool) -> dict[str, Any]:
        value = self._value(event := self._next(), None, key_at, depth, in_flow)
        sources = value if type(event) is yaml.SequenceStartEvent else [value]
        if not all(isinstance(source, dict) for source in sources):
            raise ValueError("<< takes a mapping, or a list of mappings")
        return {key: field for source in reversed(sources) for key, field in source.items()}

    def _replace_keys(self, keys: set[str], first_row: int) -> None:
        """As in kubectl, and unlike the standard, `<<` also replaces the keys above it."""
        if keys and self._strict:
            raise ValueError(f"<< would replace {quoted(min(keys))}; put it first")
        if keys:
            rows = self.outline.child_rows(first_row, len(self.outline.steps))
            for key in keys:
                self.outline.steps[rows[key]] = None


def _is_merge(key: Any) -> bool:
    return type(key) is ScalarEvent and (key.implicit[0] or key.tag == "tag:yaml.org,2002:merge")


def _locate(source: memoryview, offset: int) -> tuple[int, list[str]]:
    """The line number of an offset, with the text of that line and of the one above it."""
    text = dialect.with_line_feeds(str(source, "utf-8", "replace")).rstrip()
    start = text.rfind("\n", 0, offset) + 1
    above = text.rfind("\n", 0, max(start - 1, 0)) + 1
    lines = [text[start : start + 4096].partition("\n")[0], text[above:start]]
    return text.count("\n", 0, start) + 1, lines


def _syntax_error(error: yaml.MarkedYAMLError, source: memoryview) -> InputError:
    # What was never closed is noticed far below the place to fix.
    unclosed = str(error.context).endswith(("a quoted scalar", "a simple key"))
    mark: Any = error.context_mark if unclosed else error.problem_mark
    if "nesting depth" in str(error.problem):
        return TooLargeError(TOO_DEEP, line=_locate(source, mark.index)[0])
    return _invalid(f"{error.problem} {error.context or ''}", source, mark.index)


def _invalid(problem: str, source: memoryview, offset: int) -> InputError:
    """Name the usual causes, which a parser's own words rarely do."""
    line, (text, above) = _locate(source, offset)
    for number, written in ((line, text), (line - 1, above)):
        if "{{" in f" {written}".partition(" #")[0]:
            cause = "this is a template, not yet YAML; render it first, as in "
            return InputError(f"{cause}`helm template CHART | plimsoll check -`", line=number)
        if "\xa0" in written:
            return InputError("a no-break space stands where YAML needs a plain one", line=number)
    if text.lstrip().startswith("```"):
        return InputError("this is a Markdown fence, not YAML; remove the line", line=line)
    if text.lstrip(" -").startswith("\t"):
        return InputError("a tab is used for indentation; YAML allows only spaces", line=line)
    return InputError(f"invalid YAML: {problem.strip()}", line=line)


class ParseCache:
    """Keeps what it parses, which takes several times the memory of the text."""

    def __init__(self) -> None:
        self._parsed: dict[bytes, tuple[Any, Outline]] = {}

    def parse(self, source: memoryview) -> tuple[Any, Outline]:
        """Do not change what it returns."""
        key = bytes(source)
        if key not in self._parsed:
            self._parsed[key] = parse(source)
        return self._parsed[key]

    def forget(self, source: memoryview) -> None:
        self._parsed.pop(bytes(source), None)
