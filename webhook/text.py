"""Small helpers for messages."""

from collections import Counter
from collections.abc import Iterable, Sequence

FieldPath = tuple[str | int, ...]
"""The keys and indexes that lead from an object to one of its fields."""

FieldError = tuple[FieldPath, str]
"""A field, and what is wrong with it."""


def dotted(path: FieldPath) -> str:
    """Spell a path as Kubernetes does: `spec.containers[0].resources`."""
    return "".join([f"[{p}]" if isinstance(p, int) else f".{p}" for p in path]).removeprefix(".")


def printable(text: str) -> str:
    """Escape what a terminal or a log would act on, so that a user's text stays one line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def quoted(text: str, max_length: int = 80) -> str:
    """A user's text, safe and short enough to stand in a message."""
    return (
        f'"{printable(text)}"'
        if len(text) <= max_length
        else f'"{printable(text[:max_length])}..."'
    )


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A clause naming the nearest choice, or nothing if none is near."""
    from difflib import get_close_matches

    by_lower_case = {choice.lower(): choice for choice in choices}
    near = get_close_matches(word[:80].lower(), by_lower_case, n=1, cutoff=0.7)
    return f'; did you mean "{by_lower_case[near[0]]}"?' if near else ""


def typo_hint(word: str, choices: tuple[str, ...]) -> str:
    """A "did you mean", for near misses only: resizePolicy is not a typo of restartPolicy."""
    alike = [choice for choice in choices if _letters_apart(word[:80], choice) < 3]
    return did_you_mean(word, alike) if alike else ""


def _letters_apart(one: str, other: str) -> int:
    letters = Counter(one.lower())
    letters.subtract(other.lower())
    return sum(map(abs, letters.values()))


def listed(words: Sequence[str], joiner: str = "and") -> str:
    """`a, b and c`."""
    return f"{', '.join(words[:-1])} {joiner} {words[-1]}" if len(words) > 1 else "".join(words)


def some_of(words: Sequence[str], most: int) -> str:
    """`a, b and 3 more`."""
    return listed([*words[:most], f"{len(words) - most:,} more"] if len(words) > most else words)


def counted(number: int, noun: str) -> str:
    """`1 pod`, `2,000 pods`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def truncated(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 3]}..."
