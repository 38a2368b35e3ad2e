"""The files that some paths name, each read once."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from webhook.check.inputs import Inputs
from webhook.check.kustomize import Patches
from webhook.errors import InputError
from webhook.manifests.reader import STDIN, display_name, read_file
from webhook.policy.policy import Policy
from webhook.text import printable

_ENDINGS = (".yaml", ".yml", ".json")


class Batch:
    def __init__(self, paths: Sequence[str] = ()) -> None:
        self.files: dict[str, bytes] = {}
        """By name. After a fix, replace a file's bytes here and `read` again."""
        self._unopened: list[InputError] = []
        self._names: dict[str, list[str]] = {}
        self._patches: list[str] = []
        patches = Patches()
        seen: dict[object, str] = {}
        for path in paths:
            names = self._names[display_name(path)] = []
            for file in self._files_under(path):
                names.append(name := seen.setdefault(_identity(file), display_name(file)))
                try:
                    if file in patches:
                        self._patches.append(name)
                    elif name not in self.files:
                        self.files[name] = read_file(file)
                except InputError as error:
                    self._unopened.append(error)

    @classmethod
    def piped(cls, data: bytes) -> Self:
        """As if it had come on standard input."""
        batch = cls()
        batch.files[STDIN], batch._names[STDIN] = data, [STDIN]
        return batch

    @property
    def documents(self) -> int:
        """About how many there are, for a progress bar."""
        return sum(data.count(b"\n---") + 1 for data in self.files.values())

    def read(
        self, policy: Policy, namespace: str, progress: Callable[[], None] = lambda: None
    ) -> Inputs:
        """`namespace` is for the objects that name none."""
        inputs = Inputs(policy, namespace)
        inputs.errors += self._unopened
        for name, data in self.files.items():
            inputs.add(data, name, progress)
        self._note_the_unused(inputs)
        return inputs

    def _note_the_unused(self, inputs: Inputs) -> None:
        heard_of = {each.place.document.name for each in inputs.entries}
        heard_of |= {error.file or "" for error in inputs.errors}
        heard_of.update(self._patches)
        for name in self._patches:
            cause = "not checked: it is a kustomize patch; check what `kustomize build` prints"
            inputs.notes.append(f"{printable(name)}: {cause}")
        for path, names in self._names.items():
            if not heard_of.isdisjoint(names):
                continue
            # An empty pipe or folder usually means that the step before this one failed.
            if not names or (path == STDIN and not inputs.objects):
                cause = "nothing to check: it holds no Kubernetes objects"
                inputs.errors.append(InputError(cause, path))
            else:
                cause = "nothing to check: it holds no pods or workloads"
                inputs.notes.append(f"{printable(path)}: {cause}")
        for found in inputs.policies:
            if (found.value.get("spec") or {}) != inputs.policy.written:
                name = printable(found.place.document.name)
                inputs.notes.append(f"{name}: this policy was not used; name it with --policy")

    def _files_under(self, path: str) -> Iterator[str]:
        """A file itself, whatever its name; or the manifests in a folder, hidden ones aside."""
        if path == "-" or not os.path.isdir(path):
            yield path
            return
        for folder, folders, files in os.walk(path, onerror=self._cannot_list):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for name in sorted(files):
                if name.lower().endswith(_ENDINGS) and not name.startswith("."):
                    yield os.path.normpath(f"{folder}/{name}")

    def _cannot_list(self, error: OSError) -> None:
        self._unopened.append(InputError(f"cannot be read: {error.strerror}", error.filename))


def _identity(path: str) -> object:
    """The same for every name of one file, so that it is checked and fixed once."""
    try:
        status = os.stat(path)
    except OSError:
        return path
    return (status.st_dev, status.st_ino) if status.st_ino else path
