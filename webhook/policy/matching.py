"""Whether an override or an exception matches a namespace, a pod and a container."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase, translate

from webhook.kube.meta import Labels
from webhook.kube.namespace import Namespace
from webhook.kube.pod import Role
from webhook.kube.selector import LabelSelector
from webhook.policy.document import Match


class Matcher:
    """One `match`, with its globs compiled."""

    def __init__(self, match: Match) -> None:
        self.selects_pods = not match.pod_selector.is_empty
        self.selects_containers = bool(match.containers or match.images or match.roles)
        self._match = match
        self._namespaces = _compile(match.namespaces)
        self._containers = _compile(match.containers)
        self._images = _compile(match.images)

    @property
    def selects_within_namespace(self) -> bool:
        return self.selects_pods or self.selects_containers

    def matches_namespace(self, namespace: Namespace) -> bool:
        selector = self._match.namespace_selector
        return bool(self._namespaces.match(namespace.name)) and selector.matches(namespace.labels)

    def matches_pod(self, labels: Labels) -> bool:
        return not self.selects_pods or self._match.pod_selector.matches(labels)

    def matches_container(self, name: str, image: str, role: Role) -> bool:
        if self._match.roles and role not in self._match.roles:
            return False
        return bool(self._containers.match(name) and self._images.match(image))


def _compile(globs: Sequence[str]) -> re.Pattern[str]:
    """With no globs, the pattern is empty and matches everything."""
    return re.compile("|".join(map(translate, globs)))


def covers(wide: Match, narrow: Match) -> bool:
    """Whether it is plain from their text that `wide` matches all that `narrow` does."""
    return (
        _globs_cover(wide.namespaces, narrow.namespaces)
        and _globs_cover(wide.containers, narrow.containers)
        and _globs_cover(wide.images, narrow.images)
        and _globs_cover(wide.roles, narrow.roles)
        and wide.namespace_selector in (LabelSelector(), narrow.namespace_selector)
        and wide.pod_selector in (LabelSelector(), narrow.pod_selector)
    )


def _globs_cover(wide: Sequence[str], narrow: Sequence[str]) -> bool:
    if not wide or not narrow:
        return not wide
    return all(any(fnmatchcase(glob, pattern) for pattern in wide) for glob in narrow)
