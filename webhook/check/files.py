"""Finds the files that some paths name, and reads each of them once."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from webhook.check.inputs import Inputs
from webhook.check.kustomize import KustomizePatches
from webhook.errors import InputError
from webhook.manifests.reader import STDIN, display_name, read_file
from webhook.policy.policy import Policy
from webhook.text import printable

_EXTENSIONS = (".yaml", ".yml", ".json")


class ManifestFiles:
    def __init__(self, paths: Sequence[str] = ()) -> None:
        self.contents: dict[str, bytes] = {}
        """By file name."""
        self._read_errors: list[InputError] = []
        self._names_by_path: dict[str, list[str]] = {}
        self._skipped_patches: list[str] = []
        patches = KustomizePatches()
        first_names: dict[object, str] = {}
        for path in paths:
            names = self._names_by_path[display_name(path)] = []
            for file in self._files_under(path):
                name = first_names.setdefault(_file_id(file), display_name(file))
                names.append(name)
                try:
                    if file in patches:
                        self._skipped_patches.append(name)
                    elif name not in self.contents:
                        self.contents[name] = read_file(file)
                except InputError as error:
                    self._read_errors.append(error)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """As if the data had come on standard input, so fixing it writes no file."""
        files = cls()
        files.contents[STDIN], files._names_by_path[STDIN] = data, [STDIN]
        return files

    def estimate_documents(self) -> int:
        return sum(data.count(b"\n---") + 1 for data in self.contents.values())

    def load(
        self, policy: Policy, default_namespace: str, progress: Callable[[], None] = lambda: None
    ) -> Inputs:
        """Parse the current contents. `progress` is called after each document."""
        inputs = Inputs(policy, default_namespace)
        inputs.errors += self._read_errors
        for name, data in self.contents.items():
            inputs.add_file(name, data, progress)
        self._report_unused(inputs)
        return inputs

    def _report_unused(self, inputs: Inputs) -> None:
        reported = {workload.file for workload in inputs.workloads}
        reported.update(self._skipped_patches, (error.file or "" for error in inputs.errors))
        for name in self._skipped_patches:
            cause = "not checked: it is a kustomize patch; check what `kustomize build` prints"
            inputs.notes.append(f"{printable(name)}: {cause}")
        for path, names in self._names_by_path.items():
            if not reported.isdisjoint(names):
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
                if name.lower().endswith(_EXTENSIONS) and not name.startswith("."):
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
