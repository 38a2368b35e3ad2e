"""The builds around the paths that were given, which may use the same files."""

import os
from collections.abc import Sequence
from functools import cached_property
from itertools import islice

from webhook.builds.kustomize.kustomization import Kustomization, Kustomizations
from webhook.builds.layout import folders_above, is_repository, is_within, kustomization_folders

_LEVELS_OUTSIDE_GIT = 2
"""How far above a kustomization to look for its overlays, as from apps/base/web to apps/."""


class Repository:
    """Finds the kustomizations that read a file. The folders are searched on first use."""

    def __init__(self, paths: Sequence[str], kustomizations: Kustomizations) -> None:
        self._paths = paths
        self._kustomizations = kustomizations

    def overlays_using(self, real_file: str) -> list[Kustomization]:
        """The kustomizations that read a file, and that no other one includes."""
        return outermost([each for each in self.users_of(real_file) if not each.is_component])

    def users_of(self, real_file: str) -> list[Kustomization]:
        """Every kustomization that reads a file, including bases and components."""
        return self._users.get(real_file, [])

    @cached_property
    def _users(self) -> dict[str, list[Kustomization]]:
        tops = {self._top(path) for path in self._paths}
        tops = {top for top in tops if not any(is_within(top, other) for other in tops - {top})}
        users: dict[str, list[Kustomization]] = {}
        for folder in sorted(folder for top in tops for folder in kustomization_folders(top)):
            if found := self._kustomizations.get(folder):
                for file in found.real_files:
                    users.setdefault(file, []).append(found)
        return users

    def _top(self, path: str) -> str:
        """The top of the Git repository. Outside one, the working directory or a nearby folder."""
        above = list(folders_above(os.path.join(path, "file") if os.path.isdir(path) else path))
        if is_repository(above[-1]):
            return above[-1]
        candidates = [above[0], *(folder for folder in above[:-1] if folder == os.getcwd())]
        for index, folder in enumerate(above):
            if self._kustomizations.get(folder):
                candidates += islice(above[:-1], index, index + _LEVELS_OUTSIDE_GIT + 1)
        return min(candidates, key=len)


def outermost(kustomizations: Sequence[Kustomization]) -> list[Kustomization]:
    """Those that no other includes. A cycle is kept, so that kustomize reports it."""
    included = {
        other
        for each in kustomizations
        for other in each.with_included
        if each not in other.with_included
    }
    return [each for each in dict.fromkeys(kustomizations) if each not in included]
