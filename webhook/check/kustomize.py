"""Telling a kustomize patch from a manifest. Defaults written into one would override its base."""

import os
from contextlib import suppress
from functools import cache

import msgspec
from msgspec import Struct

from webhook.errors import InputError
from webhook.manifests.reader import read_documents, read_file

_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")


class _Patch(Struct):
    path: str | None = None


class _Kustomization(Struct, rename="camel"):
    patches: list[_Patch | str] | None = None
    patches_strategic_merge: list[str] | None = None


class Patches:
    """`file in Patches()`: a kustomization in its folder, or above it, names it as a patch."""

    def __init__(self) -> None:
        self._named_from = cache(self._gather)

    def __contains__(self, file: str) -> bool:
        path = os.path.abspath(file)
        return path in self._named_from(os.path.dirname(path))

    def _gather(self, folder: str) -> set[str]:
        above = os.path.dirname(folder)
        named = set() if above == folder else set(self._named_from(above))
        for name in _NAMES:
            with suppress(InputError, msgspec.ValidationError):
                for document in read_documents(read_file(os.path.join(folder, name)), name):
                    found = msgspec.convert(document.value, _Kustomization)
                    for patch in (*(found.patches or ()), *(found.patches_strategic_merge or ())):
                        path = patch if isinstance(patch, str) else patch.path or ""
                        named.add(os.path.normpath(os.path.join(folder, path)))
        return named
