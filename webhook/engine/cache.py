"""A cache of whatever a caller makes of decisions. The replicas of a workload share an entry."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from webhook.engine.context import Context
from webhook.engine.decide import decide
from webhook.kube.pod import Pod

T = TypeVar("T")

_MAX_ENTRIES = 1024
_MAX_KEY_BYTES = 1536


class DecisionCache(Generic[T]):
    """Keeps a result only once it has been asked for twice.

    With `lru_cache`, pods that are all different would push out the replicas' results, and
    keeping and freeing theirs would cost a third as much as making them.
    """

    def __init__(self, *, keeps_at_once: bool = False) -> None:
        """`keeps_at_once` is for a caller that holds on to its results anyway."""
        self._keeps_at_once = keeps_at_once
        self._results: dict[Hashable, T] = {}
        self._seen_once: set[int] = set()

    def get(
        self,
        pod: Pod,
        context: Context,
        render: Callable[..., T],
        *arguments: Hashable,
        argument_bytes: int = 0,
    ) -> T:
        """`render(decide(pod, context), *arguments)`. Do not change what it returns.

        `argument_bytes` counts any text in the arguments whose length a request can choose.
        """
        key = (context, render, arguments)
        result = self._results.get(key)
        if result is None:
            result = render(decide(pod, context), *arguments)
            self.offer(key, len(context.resources_key) + argument_bytes, result)
        return result

    def find(self, key: Hashable) -> T | None:
        """For a result that depends on more than one decision."""
        return self._results.get(key)

    def offer(self, key: Hashable, key_bytes: int, result: T) -> None:
        if key_bytes > _MAX_KEY_BYTES:
            return
        if len(self._seen_once) >= 4 * _MAX_ENTRIES:
            self._seen_once.clear()
        if len(self._results) >= _MAX_ENTRIES:
            self._results.clear()
        digest = hash(key)
        if self._keeps_at_once or digest in self._seen_once:
            self._results[key] = result
        self._seen_once.add(digest)
