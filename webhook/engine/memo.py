"""A bounded cache for work that is either asked for again and again or never again."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Memo(Generic[T]):
    """Keeps a result only once its arguments have come twice.

    With `lru_cache`, pods that are all different would push out the replicas' decisions, and
    keeping and freeing theirs would cost a third as much as making them.
    """

    def __init__(self, function: Callable[..., T], most: int) -> None:
        self._function = function
        self._most = most
        self._kept: dict[Hashable, T] = {}
        self._seen: set[int] = set()

    def __call__(self, *arguments: Hashable) -> T:
        result = self._kept.get(arguments)
        if result is None:
            result = self._function(*arguments)
            if len(self._seen) >= 4 * self._most:
                self._seen.clear()
            if (mark := hash(arguments)) not in self._seen:
                self._seen.add(mark)
            else:
                if len(self._kept) >= self._most:
                    self._kept.clear()
                self._kept[arguments] = result
        return result
