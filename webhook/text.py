"""Small pieces of wording that every layer needs."""

from collections.abc import Iterable, Sequence

FieldPath = tuple[str | int, ...]
"""The keys and indexes that lead from an object to one of its fields."""


def dotted(path: FieldPath) -> str:
    """Spell a path as Kubernetes does: `spec.containers[0].resources`."""
    return "".join([f"[{p}]" if isinstance(p, int) else f".{p}" for p in path]).removeprefix(".")


def printable(text: str) -> str:
    """Escape what a terminal or a log would act on, so that a user's text stays one line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def quoted(text: str, most: int = 80) -> str:
    """A user's text, safe and short enough to stand in a message."""
    return f'"{printable(text)}"' if len(text) <= most else f'"{printable(text[:most])}..."'


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A clause naming the nearest choice, or nothing if none is near."""
    from difflib import get_close_matches

    spelt = {choice.lower(): choice for choice in choices}
    near = get_close_matches(word[:80].lower(), spelt, n=1, cutoff=0.7)
    return f'; did you mean "{spelt[near[0]]}"?' if near else ""


def listed(words: Sequence[str], joiner: str = "and") -> str:
    """`a, b and c`."""
    return f"{', '.join(words[:-1])} {joiner} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(number: int, noun: str) -> str:
    """`1 pod`, `2,000 pods`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
