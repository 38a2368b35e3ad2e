"""Limits on what the reader accepts. docs/check.md states them."""

MAX_BYTES = 128 << 20
MAX_DEPTH = 200
MAX_VALUES = 5_000_000
"""In one YAML document."""
MAX_EXPANSION = 100
"""How many times its written size a document may grow to through aliases: about kubectl's own."""
MAX_ALIASED = 400_000
"""How many values aliases may add to one document."""

TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
