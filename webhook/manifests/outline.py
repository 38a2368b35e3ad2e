"""Where each value of a document is written.

A large List has millions of values, so they are rows of one array, not objects.
"""

import struct
from array import array
from enum import IntEnum
from typing import NamedTuple

from webhook.text import FieldPath

Step = str | int | None
"""A key, an index, or None for what no path leads to: the root, a `<<`, or a key it replaced."""

ROW = struct.Struct("5I")
"""The fields of a Node that follow `row`."""
_COLUMNS = 5
_MIN_CACHED_CHILDREN = 64


class Style(IntEnum):
    SCALAR = 0
    ALIAS = 1
    FLOW = 2
    BLOCK = 3


class Node(NamedTuple):
    """One value. Offsets count characters from the start of the document."""

    row: int
    first_row: int
    """Of its descendants, which fill the rows from there up to its own."""
    entry_start: int
    """Where its key starts, or else the same as `start`."""
    start: int
    end: int
    style: int

    @property
    def has_key(self) -> bool:
        return self.entry_start != self.start


class Outline:
    """Holds only what is written in place: nothing that an alias or a merge brings."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.rows = array("I")
        """The parser appends a step and a ROW for each value, after those of its descendants."""
        self._cached_children: dict[int, dict[Step, int]] = {}

    def collapse_latest(self) -> None:
        """Forget the descendants of the value added last."""
        row, first_row = self.latest()[:2]
        del self.steps[first_row:row], self.rows[first_row * _COLUMNS : row * _COLUMNS]

    def node(self, row: int) -> Node:
        return Node(row, *ROW.unpack_from(self.rows, row * ROW.size))

    def latest(self) -> Node:
        """The value added last. Once the document is read, that is its root."""
        return self.node(len(self.steps) - 1)

    def nearest(self, path: FieldPath) -> Node:
        """The field, or else its nearest ancestor that is written in place."""
        row = len(self.steps) - 1
        for step in path:
            first_row = self.rows[row * _COLUMNS]
            rows = self._cached_children.get(row) or self.child_rows(first_row, row)
            if len(rows) >= _MIN_CACHED_CHILDREN:
                self._cached_children[row] = rows
            if step not in rows:
                break
            row = rows[step]
        return self.node(row)

    def child_rows(self, first_row: int, parent_row: int) -> dict[Step, int]:
        """From the last child to the first, because the last of two equal keys counts."""
        rows: dict[Step, int] = {}
        row = parent_row - 1
        while row >= first_row:
            rows.setdefault(self.steps[row], row)
            row = self.rows[row * _COLUMNS] - 1
        return rows
