"""A temporary copy of some builds' files, in which edits can be tried."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from webhook.builds.build import Relocate
from webhook.errors import InputError


@contextmanager
def copy_of(files: Iterable[str], replaced: Mapping[str, bytes]) -> Iterator[Relocate]:
    """Each file keeps its whole path under the temporary folder, so `../base` still leads to it."""
    with TemporaryDirectory(prefix="plimsoll-") as folder:
        copy = _Copy(os.path.realpath(folder), replaced)
        try:
            for file in files:
                copy.add(file)
        except OSError as error:
            raise InputError(f"cannot be copied: {error.strerror}", error.filename) from error
        yield copy.relocate


class _Copy:
    def __init__(self, top: str, replaced: Mapping[str, bytes]) -> None:
        self._top = top
        self._replaced = {os.path.realpath(name): data for name, data in replaced.items()}
        self._added: set[str] = set()

    def relocate(self, path: str) -> str:
        return self._top + os.path.splitdrive(path)[1]

    def add(self, path: str) -> None:
        """With the folders and links that lead to it. Links stay within the copy."""
        parent, name = os.path.split(path)
        if path in self._added or not name:
            return
        self._added.add(path)
        self.add(parent)
        real, copy = os.path.realpath(path), self.relocate(path)
        if (direct := os.path.join(os.path.realpath(parent), name)) != path:
            self.add(direct)
        elif real != path:
            self.add(real)
            os.symlink(self.relocate(real), copy)
        elif os.path.isdir(path):
            os.mkdir(copy)
        elif path in self._replaced:
            with open(copy, "wb") as file:
                file.write(self._replaced[path])
        else:
            shutil.copyfile(path, copy)
