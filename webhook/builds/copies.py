"""A temporary copy of some builds' files, in which edits can be tried."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from webhook.builds.build import Relocate
from webhook.builds.sources import in_real_folder
from webhook.errors import InputError


@contextmanager
def copy_of(files: Iterable[str], replaced: Mapping[str, bytes]) -> Iterator[Relocate]:
    """Each file keeps its whole path under the temporary folder, so `../base` still leads to it."""
    contents = {os.path.realpath(name): data for name, data in replaced.items()}
    added: set[str] = set()

    def relocate(path: str) -> str:
        return top + os.path.splitdrive(path)[1]

    def add(path: str) -> None:
        """Copy a path, with the folders and links that lead to it. Links point into the copy."""
        parent, name = os.path.split(path)
        if path in added or not name:
            return
        added.add(path)
        add(parent)
        real, copy = os.path.realpath(path), relocate(path)
        if (direct := in_real_folder(path)) != path:  # A folder above it is a link.
            add(direct)
        elif real != path:  # It is a link itself.
            add(real)
            os.symlink(relocate(real), copy)
        elif os.path.isdir(path):
            os.mkdir(copy)
        elif path in contents:
            Path(copy).write_bytes(contents[path])
        else:
            shutil.copyfile(path, copy)

    with TemporaryDirectory(prefix="plimsoll-") as folder:
        top = os.path.realpath(folder)
        try:
            for file in files:
                add(file)
        except OSError as error:
            raise InputError(f"cannot be copied: {error.strerror}", error.filename) from error
        yield relocate
