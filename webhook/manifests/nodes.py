"""The full reading of one YAML document: values with their spans, from libyaml's events.

kubectl's parser is a port of libyaml, so this decides what is valid. The events are composed
here because PyYAML's composer recurses without limit, in C, and does not say where aliases stand.
"""

import re
from typing import Any

import yaml
from msgspec import Struct

from webhook.errors import InputError, TooLargeError
from webhook.manifests import limits
from webhook.manifests.scalars import resolve, resolve_key
from webhook.text import FieldPath, quoted

ALIAS, FLOW, BLOCK = "alias", "flow", "block"

_TYPED = tuple(f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null"))
# What JSON allows in a string and YAML does not.
_JSON_ONLY = re.compile(r"\\(?:\\|u[dD][89a-fA-F])|[\x7f-\x84\x86-\x9f\ufffe\uffff]")
_CHILDLESS: dict[str | int, "Node"] = {}


class Node(Struct, eq=False, gc=False):
    """A value and the characters that it was written in."""

    value: Any
    style: str
    """ALIAS, FLOW, BLOCK, or the sign that opens a scalar: none for a plain one."""
    start: int
    end: int
    column: int
    children: dict[str | int, "Node"]
    """Only what is written in place: nothing that an alias or a merge brings."""
    key: "Node | None" = None
    last: "Node | None" = None
    """The value written last in a collection, be it a merge."""
    size: int = 1
    height: int = 0

    @property
    def entry_start(self) -> int:
        return (self.key or self).start

    def nearest(self, path: FieldPath) -> "Node":
        """The field, or else its nearest ancestor that is written in place."""
        if path and path[0] in self.children:
            return self.children[path[0]].nearest(path[1:])
        return self


def read(text: str, *, unique_keys: bool = False) -> Any:
    """The value in `text`. An error's line counts from the start of `text`."""
    root = _Composer(text, unique_keys=unique_keys, keep_nodes=False).document()
    return root and root.value


def outline(text: str) -> Node:
    """The spans in a document that has been read. Its values are not to be used."""
    masked = _JSON_ONLY.sub(lambda found: "_" * len(found[0]), text)
    root = _Composer(masked, unique_keys=False, keep_nodes=True).document()
    assert root is not None
    return root


class _Composer:
    def __init__(self, text: str, *, unique_keys: bool, keep_nodes: bool) -> None:
        # kubectl ends the last line, so a block scalar there has its line break.
        self._text = text.removesuffix("\n") + "\n"
        self._unique_keys = unique_keys
        self._keep_nodes = keep_nodes
        self._next: Any = yaml.CBaseLoader(self._text).get_event
        self._anchors: dict[str, Node] = {}
        self._written = 0
        self._aliased = 0

    def document(self) -> Node | None:
        try:
            return self._document()
        except yaml.reader.ReaderError as error:
            line = self._text.encode().count(b"\n", 0, error.position) + 1
            cause = f"the character U+{error.character:04X} is not allowed in YAML; is this text?"
            raise InputError(cause, line=line) from error
        except yaml.MarkedYAMLError as error:
            # What was never closed is noticed far below the place to mend.
            unclosed = str(error.context).endswith(("a quoted scalar", "a simple key"))
            mark: Any = error.context_mark if unclosed else error.problem_mark
            if "nesting depth" in str(error.problem):
                raise self._too_large(limits.TOO_DEEP, mark.index) from error
            raise self._invalid(f"{error.problem} {error.context or ''}", mark.index) from error

    def _document(self) -> Node | None:
        self._next()
        if type(self._next()) is yaml.StreamEndEvent:
            return None
        root = self._node(self._next(), 1)
        self._next()
        if type(after := self._next()) is not yaml.StreamEndEvent:
            cause = (
                "kubectl would ignore what follows; part documents with a line of ---, ended by LF"
            )
            raise self._invalid(cause, after.start_mark.index)
        if root.size > limits.MOST_EXPANSION * self._written:
            cause = f"aliases expand this document over {limits.MOST_EXPANSION} times"
            raise self._too_large(cause, root.start)
        return root

    def _node(self, event: Any, depth: int) -> Node:
        mark = event.start_mark
        node = Node(None, "", mark.index, event.end_mark.index, mark.column, _CHILDLESS)
        self._written += 1
        if type(event) is yaml.ScalarEvent:
            node.value = text = event.value
            node.style = event.style or (event.tag and "!") or ""
            if not node.style or event.tag in _TYPED:
                node.value = resolve(text)
            if len(text) > 64:
                node.size += len(text) // 64
                self._written += len(text) // 64
        elif type(event) is yaml.AliasEvent:
            return self._alias(node, str(event.anchor), depth)
        else:
            self._collection(node, event, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, node: Node, anchor: str, depth: int) -> Node:
        target = self._anchors.get(anchor)
        if target is None:
            cause = f"{quoted('*' + anchor)} names no anchor completed earlier in this document"
            raise self._invalid(cause, node.start)
        node.style = ALIAS
        node.value, node.size, node.height = target.value, target.size, target.height
        self._aliased += node.size
        if self._aliased > limits.MOST_ALIASED:
            raise self._too_large(f"aliases add over {limits.MOST_ALIASED:,} values", node.start)
        if depth + node.height - 1 > limits.MOST_DEPTH:
            raise self._too_large(limits.TOO_DEEP, node.start)
        return node

    def _collection(self, node: Node, event: Any, depth: int) -> None:
        if depth > limits.MOST_DEPTH:
            raise self._too_large(limits.TOO_DEEP, node.start)
        is_mapping = type(event) is yaml.MappingStartEvent
        closer: Any = yaml.MappingEndEvent if is_mapping else yaml.SequenceEndEvent
        node.value, node.children = {} if is_mapping else [], {}
        node.style = FLOW if event.flow_style else BLOCK
        while type(event := self._next()) is not closer:
            child = self._node(event, depth + 1)
            if is_mapping:
                key, child = child, self._node(self._next(), depth + 1)
                child.key = key
                self._enter(node, key, event, child)
            else:
                if self._keep_nodes:
                    node.children[len(node.value)] = child
                node.value.append(child.value)
            node.size += child.size
            node.end, node.last = child.end, child
            if child.height > node.height:
                node.height = child.height
            if self._written > limits.MOST_VALUES:
                raise self._too_large(f"over {limits.MOST_VALUES:,} values", child.start)
        node.height += 1
        # A block's end event stands at whatever comes next, past comments and blank lines.
        if node.style == FLOW:
            node.end = max(node.end, event.end_mark.index)
        if not self._keep_nodes:
            node.children, node.last = _CHILDLESS, None

    def _enter(self, mapping: Node, key: Node, event: Any, child: Node) -> None:
        name = key.value
        if key.height:
            raise self._invalid("a key must be text, not a mapping or a list", key.start)
        if type(name) is not str:
            name = str(name) if key.style else resolve_key(event.value)
        if name == "<<" and not key.style:
            self._merge(mapping, child)
        elif self._unique_keys and name in mapping.children:
            cause = f"{quoted(name)} is given twice, so the first would be lost"
            raise self._invalid(cause, key.start)
        else:
            mapping.children[name] = child
            mapping.value[name] = child.value

    def _merge(self, mapping: Node, merged: Node) -> None:
        """As in kubectl, and unlike the standard, `<<` also replaces the keys above it."""
        for source in reversed(merged.value) if isinstance(merged.value, list) else [merged.value]:
            if not isinstance(source, dict):
                raise self._invalid("<< takes a mapping, or a list of mappings", merged.start)
            for name in source.keys() & mapping.children.keys():
                if self._unique_keys:
                    cause = f"<< would replace {quoted(name)}; put it first"
                    raise self._invalid(cause, merged.start)
                del mapping.children[name]
            mapping.value.update(source)

    def _line(self, offset: int) -> int:
        return self._text.count("\n", 0, min(offset, len(self._text.rstrip()))) + 1

    def _too_large(self, cause: str, offset: int) -> TooLargeError:
        return TooLargeError(cause, line=self._line(offset))

    def _invalid(self, problem: str, offset: int) -> InputError:
        """Name the usual causes, which a parser's own words rarely do."""
        line = self._line(offset)
        lines = ["", *self._text.split("\n", line)]
        for number in (line, line - 1):
            if "{{" in f" {lines[number]}".partition(" #")[0]:
                cause = "this is a template, not yet YAML; render it first, as in "
                return InputError(f"{cause}`helm template CHART | plimsoll check -`", line=number)
            if "\xa0" in lines[number]:
                return InputError(
                    "a no-break space stands where YAML needs a plain one", line=number
                )
        if lines[line].lstrip().startswith("```"):
            return InputError("this is a Markdown fence, not YAML; remove the line", line=line)
        if lines[line].lstrip(" -").startswith("\t"):
            return InputError("a tab is used for indentation; YAML allows only spaces", line=line)
        return InputError(f"invalid YAML: {problem.strip()}", line=line)
