"""A temporary copy of some builds' files, in which edits can be tried."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from webhook.builds.build import Relocate
from webhook.builds.sources import in_real_folder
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
        """Copy a path, with the folders and links that lead to it. Links point into the copy."""
        parent, name = os.path.split(path)
        if path in self._added or not name:
            return
        self._added.add(path)
        self.add(parent)
        real, copy = os.path.realpath(path), self.relocate(path)
        if (direct := in_real_folder(path)) != path:  # A folder above it is a link.
            self.add(direct)
        elif real != path:  # It is a link itself.
            self.add(real)
            os.symlink(self.relocate(real), copy)
        elif os.path.isdir(path):
            os.mkdir(copy)
        elif path in self._replaced:
            with open(copy, "wb") as file:
                file.write(self._replaced[path])
        else:
            shutil.copyfile(path, copy)
