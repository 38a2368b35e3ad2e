"""Finds kustomize patches. A default written into a patch would override its base."""

import os
from contextlib import suppress
from functools import cache

import msgspec
from msgspec import Struct

from webhook.errors import InputError
from webhook.manifests.reader import read_documents, read_file

_FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")


class _Patch(Struct):
    path: str | None = None


class _Kustomization(Struct, rename="camel"):
    patches: list[_Patch | str] | None = None
    patches_strategic_merge: list[str] | None = None


class KustomizePatches:
    """Contains each file that a kustomization in its folder, or above it, names as a patch."""

    def __init__(self) -> None:
        self._patches_for = cache(self._find_patches)

    def __contains__(self, file: str) -> bool:
        path = os.path.abspath(file)
        return path in self._patches_for(os.path.dirname(path))

    def _find_patches(self, folder: str) -> set[str]:
        parent = os.path.dirname(folder)
        paths = set() if parent == folder else set(self._patches_for(parent))
        for name in _FILE_NAMES:
            with suppress(InputError, msgspec.ValidationError):
                for document in read_documents(read_file(os.path.join(folder, name)), name):
                    found = msgspec.convert(document.value, _Kustomization)
                    for patch in (*(found.patches or ()), *(found.patches_strategic_merge or ())):
                        path = patch if isinstance(patch, str) else patch.path or ""
                        paths.add(os.path.normpath(os.path.join(folder, path)))
        return paths
