"""Outside Git, nothing says where a project ends, so what is near a path may be unrelated."""

import os
from collections.abc import Iterator
from itertools import islice
from tempfile import gettempdir

from webhook.builds.sources import folders_above, is_build, is_repository, is_source, is_within

_LEVELS = 2
"""How far above a kustomization to look for its overlays, as from apps/base/web to apps/."""


def project_of(path: str) -> str:
    """The working directory or the outermost build, if the path is in one, or else its folder."""
    parent = os.path.dirname(path)
    if not os.path.isdir(path) and (is_build(parent) or not _is_shared(parent)):
        path = parent
    above = (each for each in folders_above(path) if each == os.getcwd() or is_build(each))
    return min([path, *(each for each in above if not _is_shared(each))], key=len)


def sources_near(folder: str) -> Iterator[str]:
    """In the folders just above, apart from hidden ones and Git repositories."""
    for top in filter(os.path.basename, islice(folders_above(folder), _LEVELS)):
        for parent, subfolders, names in os.walk(top):
            yield from (os.path.join(parent, name) for name in sorted(names) if is_source(name))
            is_deep = _is_shared(top) and parent.count(os.sep) >= top.count(os.sep) + _LEVELS
            subfolders[:] = [
                name
                for name in sorted(subfolders)
                if not (is_deep or name.startswith("."))
                and (path := os.path.join(parent, name)) != folder
                and not is_repository(path)
            ]
        folder = top


def _is_shared(folder: str) -> bool:
    """Whether it holds all kinds of things, as the home folder and /tmp do."""
    known = os.path.expanduser("~"), gettempdir(), "/tmp"
    return any(is_within(os.path.realpath(each), folder) for each in known)
