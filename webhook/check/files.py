"""Finds the files that some paths name, and reads each of them once."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Self

from webhook.builds.sources import (
    KUSTOMIZATION_FILES,
    any_in_a_kustomize_repository,
    any_near_a_build,
)
from webhook.check.inputs import Inputs
from webhook.errors import InputError
from webhook.manifests.parser import ParseCache
from webhook.manifests.reader import STDIN, display_name, read_file
from webhook.policy.policy import Policy
from webhook.text import printable

if TYPE_CHECKING:
    from webhook.builds.discovery import Discovery

_EXTENSIONS = (".yaml", ".yml", ".json")


class ManifestFiles:
    """Nothing is rendered until `load`. The code for builds is imported only if there are any."""

    def __init__(
        self, paths: Sequence[str] = (), values: tuple[str, ...] = (), release: str | None = None
    ) -> None:
        self.contents: dict[str, bytes] = {}
        """By file name. The sources of builds are not among them."""
        self.discovery: Discovery | None = None
        self.cache: ParseCache | None = None
        """Set it before `load`, so that editing and checking again need not parse again."""
        self._values, self._release = values, release or "release-name"  # As in `helm template`.
        self._read_errors: list[InputError] = []
        self._names_by_path: dict[str, list[str]] = {}
        self._paths_with_builds: set[str] = set()
        found = {path: list(self._files_under(path)) for path in paths}
        self._split_lists = False
        self._is_piped = "-" in paths
        self._on_disk = {path: files for path, files in found.items() if path != "-"}
        if any_near_a_build(file for files in self._on_disk.values() for file in files):
            self.discovery = self.discover()
        first_names: dict[object, str] = {}
        for path, files in found.items():
            names = self._names_by_path[display_name(path)] = []
            for file in files:
                if self.discovery and file in self.discovery.claimed:
                    self._paths_with_builds.add(path)
                    continue
                name = first_names.setdefault(_file_id(file), display_name(file))
                names.append(name)
                try:
                    if name not in self.contents:
                        self.contents[name] = read_file(file)
                except InputError as error:
                    self._read_errors.append(error)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """As if the data had come on standard input, so fixing it writes no file."""
        files = cls()
        files._split_lists = True  # It takes less memory, and more time.
        files.contents[STDIN], files._names_by_path[STDIN] = data, [STDIN]
        return files

    def estimate_documents(self) -> int:
        """A build counts as one."""
        builds = len(self.discovery.builds) if self.discovery else 0
        return builds + sum(data.count(b"\n---") + 1 for data in self.contents.values())

    def discover(self, namespace: str = "default") -> "Discovery":
        """The builds, as their files are now."""
        from webhook.builds.discovery import Discovery
        from webhook.builds.helm.chart import Release

        return Discovery(self._on_disk, Release(self._values, self._release, namespace))

    def read_by_overlays(self, names: Sequence[str]) -> set[str]:
        """Of some plain files, those that a kustomization in a distant folder reads after all."""
        on_disk = [name for name in names if name != STDIN]
        if self.discovery or not any_in_a_kustomize_repository(on_disk):
            return set()
        return self.discover().claimed.intersection(on_disk)

    def load(
        self, policy: Policy, default_namespace: str, progress: Callable[[], None] = lambda: None
    ) -> Inputs:
        """Parse the contents and render the builds. `progress` is called after each of them."""
        inputs = Inputs(policy, default_namespace)
        inputs.errors += self._read_errors
        for name, data in self.contents.items():
            if name == STDIN and self._is_piped and b"# Source: " in data:
                from webhook.builds.helm.templates import PipedTemplates

                inputs.add_file(name, data, progress, PipedTemplates().locate, cache=self.cache)
            else:
                inputs.add_file(
                    name, data, progress, split_lists=self._split_lists, cache=self.cache
                )
        if self.discovery:
            self.discovery = self.discover(default_namespace)
            inputs.notes += self.discovery.notes
            for rendering in self.discovery.render(progress):
                if isinstance(rendering, InputError):
                    inputs.errors.append(rendering)
                else:
                    inputs.add_rendering(rendering)
        self._report_unused(inputs)
        return inputs

    def _report_unused(self, inputs: Inputs) -> None:
        reported = {workload.file for workload in inputs.workloads}
        reported.update(error.file or "" for error in inputs.errors)
        if self._values and not (self.discovery and self.discovery.has_charts):
            inputs.notes.append("--values was not used: there is no chart in the paths given")
        if inputs.renderings and not inputs.workloads:
            cause = "nothing to check: it renders no pods or workloads"
            inputs.notes += [f"{printable(name)}: {cause}" for name in inputs.renderings]
        for path, names in self._names_by_path.items():
            if path in self._paths_with_builds or not reported.isdisjoint(names):
                continue
            # An empty pipe or folder usually means that the step before this one failed.
            if not names or (path == STDIN and not inputs.object_count):
                cause = "nothing to check: it holds no Kubernetes objects"
                inputs.errors.append(InputError(cause, path))
            else:
                cause = "nothing to check: it holds no pods or workloads"
                inputs.notes.append(f"{printable(path)}: {cause}")
        for policy in inputs.policies:
            if (policy.value.get("spec") or {}) != inputs.policy.written:
                name = printable(policy.place.document.name)
                inputs.notes.append(f"{name}: this policy was not used; name it with --policy")

    def _files_under(self, path: str) -> Iterator[str]:
        """A file itself, whatever its name; or the manifests in a folder, except hidden ones."""
        if path == "-" or not os.path.isdir(path):
            yield path
            return
        for folder, subfolders, files in os.walk(path, onerror=self._add_read_error):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            for name in sorted(files):
                is_manifest = name.lower().endswith(_EXTENSIONS) and not name.startswith(".")
                if is_manifest or name in KUSTOMIZATION_FILES:
                    yield os.path.normpath(f"{folder}/{name}")

    def _add_read_error(self, error: OSError) -> None:
        self._read_errors.append(InputError(f"cannot be read: {error.strerror}", error.filename))


def _file_id(path: str) -> object:
    """The same for every name of one file, so that it is checked and fixed once."""
    try:
        status = os.stat(path)
    except OSError:
        return path
    return (status.st_dev, status.st_ino) if status.st_ino else path
