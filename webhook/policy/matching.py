"""Which overrides and exceptions match. A set of them is an integer, with a bit for each."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase, translate
from functools import lru_cache

from webhook.kube.namespace import Namespace
from webhook.kube.pod import Role
from webhook.kube.selector import LabelSelector
from webhook.policy.document import Match

_LONGEST_KEY = 1024
_EVERYTHING = LabelSelector()


def picks_containers(match: Match) -> bool:
    return bool(match.containers or match.images or match.roles)


def picks_pods(match: Match) -> bool:
    return match.pod_selector != _EVERYTHING


def covers(wide: Match, narrow: Match) -> bool:
    """Whether it is plain from their text that `wide` matches all that `narrow` does."""
    return (
        _globs_cover(wide.namespaces, narrow.namespaces)
        and _globs_cover(wide.containers, narrow.containers)
        and _globs_cover(wide.images, narrow.images)
        and _globs_cover(wide.roles, narrow.roles)
        and wide.namespace_selector in (_EVERYTHING, narrow.namespace_selector)
        and wide.pod_selector in (_EVERYTHING, narrow.pod_selector)
    )


def _globs_cover(wide: Sequence[str], narrow: Sequence[str]) -> bool:
    if not wide or not narrow:
        return not wide
    return all(any(fnmatchcase(glob, pattern) for pattern in wide) for glob in narrow)


def bits(flags: Iterable[object]) -> int:
    return sum(1 << position for position, flag in enumerate(flags) if flag)


def positions(members: int) -> list[int]:
    found = []
    while members:
        lowest = members & -members
        found.append(lowest.bit_length() - 1)
        members ^= lowest
    return found


def _glob_index(lists: Sequence[Sequence[str]]) -> Callable[[str], int]:
    """A function from a name to the lists of globs that match it. An empty list matches all."""
    always = bits(not globs for globs in lists)
    exact: dict[str, int] = {}
    wild: dict[str, int] = {}
    for position, globs in enumerate(lists):
        for glob in globs:
            index = wild if re.search(r"[*?\[]", glob) else exact
            index[glob] = index.get(glob, 0) | 1 << position
    patterns = [(re.compile(translate(glob)).match, members) for glob, members in wild.items()]

    def matching(name: str) -> int:
        found = always | exact.get(name, 0)
        for matches, members in patterns:
            if matches(name):
                found |= members
        return found

    return matching


def _selector_index(
    selectors: Sequence[LabelSelector],
) -> Callable[[Mapping[str, str | None]], int]:
    always = bits(selector == _EVERYTHING for selector in selectors)
    rest = [(s, 1 << position) for position, s in enumerate(selectors) if s != _EVERYTHING]
    return lambda labels: always | sum([bit for selector, bit in rest if selector.matches(labels)])


class Matcher:
    """Matches a namespace, a pod and a container separately, and remembers each answer."""

    def __init__(self, matches: Sequence[Match]) -> None:
        self.by_pod = bits(map(picks_pods, matches))
        self.by_container = bits(map(picks_containers, matches))
        self._label_keys = {key for match in matches for key in match.pod_selector.keys()}  # noqa: SIM118

        namespaces = _glob_index([match.namespaces for match in matches])
        namespace_labels = _selector_index([match.namespace_selector for match in matches])
        pod_labels = _selector_index([match.pod_selector for match in matches])
        names = _glob_index([match.containers for match in matches])
        images = _glob_index([match.images for match in matches])
        roles = _glob_index([match.roles for match in matches])

        @lru_cache(maxsize=16384)
        def of_namespace(namespace: Namespace) -> int:
            return namespaces(namespace.name) & namespace_labels(namespace.labels)

        @lru_cache(maxsize=4096)
        def of_labels(labels: tuple[tuple[str, str], ...]) -> int:
            return pod_labels(dict(labels))

        @lru_cache(maxsize=4096)
        def of_container(name: str, image: str, role: Role) -> int:
            return names(name) & images(image) & roles(role)

        self.of_namespace = of_namespace
        self._of_labels = of_labels
        self._of_container = of_container

    def of_pod(self, labels: Mapping[str, str | None]) -> int:
        keys = self._label_keys
        # No valid value is cut: a label's has at most 63 characters.
        return self._of_labels(tuple([(k, (v or "")[:64]) for k, v in labels.items() if k in keys]))

    def of_container(self, name: str, image: str, role: Role) -> int:
        if len(name) + len(image) > _LONGEST_KEY:
            return self._of_container.__wrapped__(name, image, role)
        return self._of_container(name, image, role)
