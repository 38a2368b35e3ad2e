"""The files and folders that builds are made from. Every `check` imports this, so it is light."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache

from webhook.errors import InputError
from webhook.manifests.reader import Document, as_utf8, first_document, read_file, scan

KUSTOMIZATION_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
CHART_FILE = "Chart.yaml"
DEPLOYERS = (
    ("kustomize.toolkit.fluxcd.io", "Kustomization"),
    ("helm.toolkit.fluxcd.io", "HelmRelease"),
    ("argoproj.io", "Application"),
)
"""The groups and kinds that are followed to a source in the repository."""

_EXTENSIONS = (".yaml", ".yml", ".json", ".gotmpl", ".jsonnet")
HEADER = rb"(?:\s|---|#.*)*+"
"""The comments that a file opens with."""
_MANIFEST = (
    rb"""(?m)(?:^(?:- )?|\A%s|["{] *)apiVersion"? *:|\A(?=(?s:.*)^kind:)(?s:.*)^metadata:"""
    % HEADER
)
_TEMPLATE = r"(?i)\.(gotmpl|ya?ml\.(j2|jinja2?|erb|envsubst|in|tmpl|tpl|tftpl|template))$"
_RESOURCES = rb"""[rR]esources"?:(?: &\S+)?(?:\s*#.*\n)*[\s{"]*(?:requests|limits)"?:"""


def kustomization_in(folder: str) -> str | None:
    paths = (os.path.join(folder, name) for name in KUSTOMIZATION_FILES)
    return next(filter(os.path.isfile, paths), None)


def is_kustomization(path: str) -> bool:
    return os.path.basename(path) in KUSTOMIZATION_FILES


def is_chart(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, CHART_FILE))


def is_build(folder: str) -> bool:
    return is_chart(folder) or bool(kustomization_in(folder))


def is_repository(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git"))


def for_os(text: str) -> str:
    """A path or an argument from YAML. Kustomize and helm keep it in UTF-8, whatever the locale."""
    return os.fsdecode(text.encode(errors="surrogateescape"))


def path_in(folder: str, reference: str) -> str:
    return os.path.join(folder, for_os(reference.replace("\0", "")))


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def folders_above(path: str) -> Iterator[str]:
    """From the folder that holds an absolute path, up to the top of its repository or disk."""
    while (folder := os.path.dirname(path)) != path:
        yield folder
        if is_repository(folder):
            return
        path = folder


def in_real_folder(file: str) -> str:
    """Resolves links in the folder only: a linked file belongs to the build that links to it."""
    folder, name = os.path.split(file)
    return os.path.join(os.path.realpath(folder), name)


def any_near_a_build(files: Iterable[str]) -> bool:
    """Whether a kustomization or a chart is beside or above any of these files."""
    one_per_folder = {os.path.dirname(file): file for file in files}.values()
    above = {folder for file in one_per_folder for folder in folders_above(in_real_folder(file))}
    return any(map(is_build, above))


def names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", folder) from error


def files_under(top: str) -> set[str]:
    """Through symbolic links, as helm reads a chart."""
    found: set[str] = set()
    seen = set()
    for folder, subfolders, names in os.walk(top, followlinks=True):
        found.update(filter(os.path.isfile, (os.path.join(folder, name) for name in names)))
        real = os.path.realpath(folder)
        subfolders[:] = [] if real in seen else [name for name in subfolders if name != ".git"]
        seen.add(real)
    return found


def is_source(path: str) -> bool:
    """Whether a file may say what to deploy, going by its name."""
    return path.lower().endswith(_EXTENSIONS) or is_kustomization(path)


def is_template(path: str) -> bool:
    """Whether a tool that we do not run turns it into YAML, going by its name."""
    return bool(re.search(_TEMPLATE, path))


def looks_like_manifest(data: bytes) -> bool:
    """Going by its text, so that it need not be valid."""
    return bool(re.search(_MANIFEST, as_utf8(data)))


def mentions_deployer(data: bytes, kinds: Iterable[tuple[str, str]] = DEPLOYERS) -> bool:
    return any(group.encode() in data and kind.encode() in data for group, kind in kinds)


def sets_resources(data: bytes) -> bool:
    return bool(re.search(_RESOURCES, as_utf8(data)))


def is_helmfile(path: str, data: bytes) -> bool:
    has_releases = data.startswith(b"releases:") or b"\nreleases:" in data
    return has_releases and (b"chart" in data or "helmfile" in path)


def readable_documents(data: bytes, name: str = "") -> list[Document]:
    return [each for each in scan(data, name) if isinstance(each, Document)]


class SourceFiles:
    """A file that cannot be read counts as empty here: kustomize or helm will say what is wrong."""

    def __init__(self, *, relative_names: bool) -> None:
        self._relative_names = relative_names
        self.real: Callable[[str], str] = cache(os.path.realpath)
        self.contents: dict[str, bytes] = {}
        """By file name."""
        self._documents: dict[str, list[Document]] = {}
        self._empty: dict[str, Document] = {}

    def name(self, path: str) -> str:
        """What reports call a file. It is also a path from the working directory."""
        real = self.real(path)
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
        real = self.real(path)
        if real not in self._documents:
            self._documents.setdefault(real, readable_documents(self.read(real), self.name(real)))
        return self._documents[real]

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
