"""The full reading of one YAML document: values with their spans, from libyaml's events.

kubectl's parser is a port of libyaml, so this decides what is valid. The events are composed
here because PyYAML's composer recurses without limit, in C, and does not say where aliases stand.
"""

import re
from typing import Any

import yaml

from webhook.errors import InputError, TooLargeError
from webhook.manifests import limits
from webhook.manifests.scalars import resolve, resolve_key
from webhook.text import FieldPath, quoted

_TYPED = tuple(f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null"))
# What JSON allows in a string and YAML does not.
_JSON_ONLY = re.compile(r"\\(?:\\|u[dD][89a-fA-F])|[\x7f-\x84\x86-\x9f\ufffe\uffff]")


class Node:
    """A value and the characters that it was written in."""

    __slots__ = ("children", "end", "event", "height", "key", "last", "size", "start", "value")

    def __init__(self, event: Any, value: Any) -> None:
        self.event = event
        self.value = value
        self.start: int = event.start_mark.index
        self.end: int = event.end_mark.index
        self.key: Node | None = None
        self.children: dict[str | int, Node] = {}
        """Only what is written in place: nothing that an alias or a merge brings."""
        self.last: Node | None = None
        """The value written last in a collection, be it a merge."""
        self.size = 1
        self.height = 0

    @property
    def is_alias(self) -> bool:
        return isinstance(self.event, yaml.AliasEvent)

    @property
    def entry_start(self) -> int:
        return (self.key or self).start

    def nearest(self, path: FieldPath) -> "Node":
        """The field, or else its nearest ancestor that is written in place."""
        if path and path[0] in self.children:
            return self.children[path[0]].nearest(path[1:])
        return self


def compose(text: str, *, unique_keys: bool = False) -> Node | None:
    """The document in `text`, if there is one. An error's line counts from the start of `text`."""
    text = text.removesuffix("\n") + "\n"  # kubectl ends the last line, so a block scalar has it.
    try:
        return _Composer(text, unique_keys).document()
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        cause = f"the character U+{error.character:04X} is not allowed in YAML; is this text?"
        raise InputError(cause, line=line) from error
    except yaml.MarkedYAMLError as error:
        raise _explain(text, error) from error


def outline(text: str) -> Node:
    """The spans in a document that has been read. Its values are not to be used."""
    root = compose(_JSON_ONLY.sub(lambda found: "_" * len(found[0]), text))
    assert root is not None
    return root


class _Composer:
    def __init__(self, text: str, unique_keys: bool) -> None:
        self._text = text
        self._unique_keys = unique_keys
        self._next: Any = yaml.CBaseLoader(text).get_event
        self._anchors: dict[str, Node] = {}
        self._written = 0
        self._aliased = 0

    def document(self) -> Node | None:
        self._next()
        if isinstance(self._next(), yaml.StreamEndEvent):
            return None
        root = self._node(self._next(), 1)
        self._next()
        if not isinstance(after := self._next(), yaml.StreamEndEvent):
            raise _problem("kubectl ignores what follows; start it with a line of ---", after)
        if root.size > limits.MOST_EXPANSION * self._written:
            raise self._too_large(f"aliases multiply it over {limits.MOST_EXPANSION} times", root)
        return root

    def _node(self, event: Any, depth: int) -> Node:
        if isinstance(event, yaml.AliasEvent):
            node = self._alias(event, depth)
        elif isinstance(event, yaml.ScalarEvent):
            typed = event.tag in _TYPED or not (event.style or event.tag)
            node = Node(event, resolve(event.value) if typed else event.value)
            node.size += len(event.value) >> 6
            self._written += node.size - 1
        else:
            node = self._collection(event, depth)
        if event.anchor and not node.is_alias:
            self._anchors[event.anchor] = node
        self._written += 1
        if self._written > limits.MOST_VALUES:
            raise self._too_large(f"it holds more than {limits.MOST_VALUES:,} values", node)
        return node

    def _alias(self, event: Any, depth: int) -> Node:
        target = self._anchors.get(event.anchor)
        if target is None:
            name = quoted(f"*{event.anchor}")
            raise _problem(f"{name} names no anchor completed earlier in this document", event)
        node = Node(event, target.value)
        node.size, node.height = target.size, target.height
        self._aliased += node.size
        if self._aliased > limits.MOST_ALIASED:
            raise self._too_large(f"aliases add more than {limits.MOST_ALIASED:,} values", node)
        if depth + node.height - 1 > limits.MOST_DEPTH:
            raise limits.too_deep(_line(self._text, node.start))
        return node

    def _collection(self, event: Any, depth: int) -> Node:
        node = Node(event, {} if isinstance(event, yaml.MappingStartEvent) else [])
        if depth > limits.MOST_DEPTH:
            raise limits.too_deep(_line(self._text, node.start))
        while not isinstance(inner := self._next(), yaml.CollectionEndEvent):
            child = self._node(inner, depth + 1)
            if isinstance(node.value, list):
                node.children[len(node.value)] = child
                node.value.append(child.value)
            else:
                key, child = child, self._node(self._next(), depth + 1)
                child.key = key
                self._enter(node, key, child)
            node.size += child.size
            node.height = max(node.height, child.height)
            node.end, node.last = child.end, child
        node.height += 1
        # A block's end event stands at whatever comes next, past comments and blank lines.
        if event.flow_style:
            node.end = max(node.end, Node(inner, None).end)
        return node

    def _enter(self, mapping: Node, key: Node, child: Node) -> None:
        if isinstance(key.value, dict | list):
            raise _problem("a key must be text, not a mapping or a list", key.event)
        if key.is_alias or key.event.style or key.event.tag:
            name = str(key.value)
        elif (name := resolve_key(key.event.value)) == "<<":
            self._merge(mapping, child)
            return
        if self._unique_keys and name in mapping.children:
            raise _problem(f"{quoted(name)} is given twice, so the first would be lost", key.event)
        mapping.children[name] = child
        mapping.value[name] = child.value

    def _merge(self, mapping: Node, merged: Node) -> None:
        """As in kubectl, and unlike the standard, `<<` also replaces the keys above it."""
        for source in reversed(merged.value) if isinstance(merged.value, list) else [merged.value]:
            if not isinstance(source, dict):
                raise _problem("<< takes a mapping, or a list of mappings", merged.event)
            for name in source.keys() & mapping.children.keys():
                if self._unique_keys:
                    raise _problem(f"<< would replace {quoted(name)}; put it first", merged.event)
                del mapping.children[name]
            mapping.value.update(source)

    def _too_large(self, cause: str, node: Node) -> TooLargeError:
        return TooLargeError(f"document too large: {cause}", line=_line(self._text, node.start))


def _problem(cause: str, event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=cause, problem_mark=event.start_mark)


def _line(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _explain(text: str, error: Any) -> InputError:
    """Name the usual causes, which a parser's own words rarely do."""
    # What was never closed is noticed far below the place to mend.
    unclosed = error.context in ("while scanning a quoted scalar", "while scanning a simple key")
    mark = error.context_mark if unclosed else error.problem_mark
    line = _line(text, min(mark.index, len(text.rstrip())))
    if "nesting depth" in error.problem:
        return limits.too_deep(line)
    lines = text.split("\n")
    for number in (line, line - 1):
        written = lines[number - 1].partition(" #")[0] if number else ""
        if "{{" in written and not written.startswith("#"):
            cause = "this is a template, not yet YAML; render it first, as in "
            return InputError(f"{cause}`helm template CHART | plimsoll check -`", line=number)
    if lines[line - 1].lstrip(" -").startswith("\t"):
        return InputError("a tab is used for indentation; YAML allows only spaces", line=line)
    context = f" {error.context}" if error.context else ""
    return InputError(f"invalid YAML: {error.problem}{context}", line=line)
