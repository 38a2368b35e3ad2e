"""How much the reader takes on. docs/check.md states these."""

MOST_BYTES = 128 << 20
MOST_DEPTH = 200
MOST_VALUES = 5_000_000
"""In one YAML document."""
MOST_EXPANSION = 100
"""How many times its written size a document may grow to through aliases: about kubectl's own."""
MOST_ALIASED = 400_000
"""How many values aliases may add to one document."""

TOO_DEEP = f"nested more than {MOST_DEPTH} levels deep"
