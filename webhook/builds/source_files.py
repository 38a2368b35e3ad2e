"""The files that builds are made from. Each is read once, however many builds use it."""

import os
from contextlib import suppress

from webhook.errors import InputError
from webhook.manifests.reader import Document, first_document, read_file, scan


class SourceFiles:
    """A file that cannot be read counts as empty here: kustomize or helm will say what is wrong."""

    def __init__(self, *, relative_names: bool) -> None:
        self._relative_names = relative_names
        self.contents: dict[str, bytes] = {}
        """By file name."""
        self._documents: dict[str, list[Document]] = {}
        self._empty: dict[str, Document] = {}

    def name(self, path: str) -> str:
        """What reports call a file. It is also a path from the working directory."""
        real = os.path.realpath(path)
        return os.path.relpath(real) if self._relative_names else real

    def read(self, path: str) -> bytes:
        name = self.name(path)
        if name not in self.contents:
            data = b""
            with suppress(InputError):
                data = read_file(path) if os.path.isfile(path) else b""
            self.contents[name] = data
        return self.contents[name]

    def documents(self, path: str) -> list[Document]:
        if path not in self._documents:
            real = os.path.realpath(path)
            if real not in self._documents:
                found = scan(self.read(real), self.name(real))
                documents = [each for each in found if isinstance(each, Document)]
                self._documents.setdefault(real, documents)
            self._documents[path] = self._documents[real]
        return self._documents[path]

    def first_document(self, path: str) -> Document:
        """For a kustomization or a values file, which may hold nothing yet."""
        if documents := self.documents(path):
            return documents[0]
        name = self.name(path)
        if name not in self._empty:
            try:
                document = first_document(self.read(path), name)
            except InputError:
                document = first_document(b"", name)
            self._empty.setdefault(name, document)  # Another thread may have been quicker.
        return self._empty[name]
