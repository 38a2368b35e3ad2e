"""Finds the files that some paths name, and reads each of them once."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, groupby
from typing import TYPE_CHECKING, Self

from webhook.builds.repository import CONFIG_FILE, Repository
from webhook.builds.sources import (
    any_near_a_build,
    is_source,
    is_template,
    is_within,
    looks_like_manifest,
    mentions_deployer,
)
from webhook.check.contents import Contents
from webhook.check.inputs import Inputs
from webhook.check.other_kinds import may_make_pods, other_tool, unused_values
from webhook.check.parallel import spread, usable_cores
from webhook.errors import InputError
from webhook.manifests.objects import Locator, locate_in_place
from webhook.manifests.parser import ParseCache, parse
from webhook.manifests.reader import STDIN, display_name, parts, read_file
from webhook.policy.policy import Policy
from webhook.text import printable, some_of

if TYPE_CHECKING:
    from webhook.builds.discovery import Discovery

_PARALLEL_BYTES = 256 << 10
_BATCH_BYTES = 64 << 10


class ManifestFiles:
    """Nothing is rendered until `load`. The code for builds is imported only if there are any."""

    def __init__(
        self,
        paths: Sequence[str] = (),
        values: tuple[str, ...] = (),
        release: str | None = None,
        original: Repository | None = None,
    ) -> None:
        self.paths, self.values = paths, values
        self.repository = Repository(paths, original)
        self.contents: dict[str, bytes] = {}
        """By file name."""
        self.discovery: Discovery | None = None
        self.cache: ParseCache | None = None
        """Set it before `load`, so that editing and checking again need not parse again."""
        self.with_fragments = False
        """Whether the `resources` in Helm values and in operators' objects count as workloads."""
        self._release = release or "release-name"  # As in `helm template`.
        self._read_errors: list[InputError] = []
        self._unchecked: list[InputError] = []
        self._left_out: list[str] = []
        self._hidden: list[str] = []
        self._found = {path: list(self._files_under(path)) for path in paths}
        self._names: dict[str, str] = {}
        first_names: dict[object, str] = {}
        for file in (file for files in self._found.values() for file in files):
            name = self._names[file] = first_names.setdefault(_file_id(file), display_name(file))
            try:
                if name not in self.contents:
                    self.contents[name] = read_file(file)
            except InputError as error:
                self._read_errors.append(error)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """As if the data had come on standard input, so fixing it writes no file.

        With no `paths`, it is read in one process, and in the way that takes the least memory.
        """
        files = cls()
        files.with_fragments = True
        files.contents[STDIN], files._found["-"], files._names["-"] = data, ["-"], STDIN
        return files

    def in_copy(self, moved: Mapping[str, str]) -> Self:
        """The same run in an earlier revision, which need not have every path."""
        paths = [moved[path] for path in self.paths if os.path.exists(moved[path])]
        values = tuple(moved[path] for path in self.values if os.path.exists(moved[path]))
        files = type(self)(paths, values, self._release, self.repository)
        files.with_fragments = self.with_fragments
        return files

    def estimate_documents(self) -> int:
        return sum(data.count(b"\n---") + 1 for data in self.contents.values())

    def discover(self, namespace: str = "default") -> "Discovery":
        """The builds, as their files are now."""
        from webhook.builds.discovery import Discovery
        from webhook.builds.helm.values import Release

        on_disk = {path: files for path, files in self._found.items() if path != "-"}
        return Discovery(on_disk, self.repository, Release(self.values, self._release, namespace))

    def why_not_edited(self, names: Sequence[str]) -> dict[str, str]:
        """Of some plain files, those that must stay as they are."""
        on_disk = [name for name in names if name != STDIN]
        if self.discovery:
            return {n: cause for n in on_disk if (cause := self.discovery.why_not_edited(n))}
        found = ((n, self.repository.why_not_edited(n, self.contents[n])) for n in on_disk)
        causes = {name: cause for name, cause in found if cause}
        if on_disk and self.repository.tops:
            cause = "a build in another folder reads it, so it may be a patch; check that folder"
            causes |= dict.fromkeys(self.discover().claimed.intersection(on_disk), cause)
        return causes

    def load(
        self, policy: Policy, default_namespace: str, progress: Callable[[], None] = lambda: None
    ) -> Inputs:
        """Parse the contents and render the builds. `progress` is called after each of them."""
        inputs = Inputs(policy, default_namespace, with_fragments=self.with_fragments)
        inputs.cores = usable_cores() if self.paths else 1
        inputs.discovery = self.discovery = (
            self.discover(default_namespace) if self._may_have_builds() else None
        )
        claimed = self.discovery.claimed if self.discovery else set()
        plain = {name: None for file, name in self._names.items() if file not in claimed}
        inputs.errors += [error for error in self._read_errors if error.file not in claimed]
        self._add_files(
            inputs, {name: self.contents[name] for name in plain if name in self.contents}, progress
        )
        if self.discovery:
            for rendering in self.discovery.render(progress):
                if isinstance(rendering, InputError):
                    inputs.errors.append(rendering)
                else:
                    inputs.add_rendering(rendering)
            inputs.notes += self.discovery.notes
            inputs.unchecked += self.discovery.unchecked
        self._report_skipped(inputs)
        self._report_unused(inputs, claimed)
        return inputs

    def _add_files(
        self, inputs: Inputs, contents: dict[str, bytes], progress: Callable[[], None]
    ) -> None:
        named = {self._names.get(path) for path in self._found}
        for name, data in list(contents.items()):
            if name not in named and (cause := other_tool(name, data)):
                inputs.unchecked.append(InputError(cause, name))
                del contents[name]
        locators: dict[str, Locator] = dict.fromkeys(contents, locate_in_place)
        if self.paths and b"# Source: " in contents.get(STDIN, b""):
            from webhook.builds.helm.templates import PipedTemplates

            locators[STDIN] = PipedTemplates().locate
        for name, documents in self._read(inputs, contents, locators):
            errors, objects, data = len(inputs.errors), inputs.object_count, contents[name]
            inputs.add_file(name, documents, locators[name], progress)
            if name == STDIN or inputs.object_count > objects or looks_like_manifest(data):
                continue
            if cause := unused_values(name, data):
                inputs.unchecked.append(InputError(cause, name))
            if name not in named:
                del inputs.errors[errors:]  # It is another tool's file.

    def _read(
        self, inputs: Inputs, contents: dict[str, bytes], locators: dict[str, Locator]
    ) -> Iterator[tuple[str, Iterable[Contents]]]:
        """Each file with its documents. What a worker parsed would be missing from a `cache`."""
        size = sum(map(len, contents.values()))
        is_shared = size >= _PARALLEL_BYTES and not self.cache
        parse_one = self.cache.parse if self.cache else parse
        named_parts = (
            (name, part)
            for name, data in contents.items()
            for part in parts(data, name, parse_one, split_lists=not self.paths)
        )
        done = spread(
            lambda each: inputs.read(each[1], locators[each[0]]),
            named_parts,
            inputs.cores if is_shared else 1,
            _BATCH_BYTES * self.estimate_documents() // (size + 1) + 1,
        )
        for name, of_file in groupby(done, key=lambda each: each[0][0]):
            yield name, chain.from_iterable(documents for _, documents in of_file)

    def _may_have_builds(self) -> bool:
        on_disk = [file for file in self._names if file != "-"]
        return bool(on_disk) and (
            bool(self.repository.config.builds)
            or any_near_a_build(on_disk)
            or any(map(mentions_deployer, self.contents.values()))
            or self.repository.has_deployers()
        )

    def _report_skipped(self, inputs: Inputs) -> None:
        inputs.unchecked += self._unchecked
        builds = self.discovery.builds if self.discovery else ()
        read = {file for build in builds for file in build.real_files}
        for file in self._hidden:
            if file in self._names or os.path.realpath(file) in read:
                continue
            with suppress(InputError):
                if may_make_pods(file, read_file(file)):
                    inputs.unchecked.append(InputError("it is hidden; name it to check it", file))
        if self._left_out:
            cause = f"left out, as Git does not track them or {CONFIG_FILE} excludes them"
            inputs.notes.append(f"{printable(some_of(self._left_out, 3))}: {cause}")

    def _report_unused(self, inputs: Inputs, claimed: set[str]) -> None:
        reported = {workload.file for workload in inputs.workloads}
        reported.update(error.file or "" for error in (*inputs.errors, *inputs.unchecked))
        if self.values and not (self.discovery and self.discovery.uses_values):
            inputs.notes.append("--values was not used: there is no chart in the paths given")
        if inputs.renderings and not (inputs.workloads or inputs.unchecked):
            cause = "nothing to check: it renders no pods or workloads"
            inputs.notes += [f"{printable(name)}: {cause}" for name in inputs.renderings]
        for given, files in self._found.items():
            path, names = display_name(given), [self._names[file] for file in files]
            if not (claimed.isdisjoint(files) and reported.isdisjoint(names)):
                continue
            # An empty pipe or folder usually means that the step before this one failed.
            if not (names or self._left_out or inputs.unchecked) or (
                path == STDIN and not inputs.object_count
            ):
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
        """A file itself, whatever its name; or what a search of a folder finds."""
        if path == "-" or not os.path.isdir(path):
            yield path
            return
        repository = self.repository
        may_exclude = not repository.is_excluded(os.path.realpath(path))
        for folder, subfolders, files in os.walk(path, onerror=self._add_read_error):
            real_folder, names = os.path.realpath(folder), sorted(set(subfolders) - {".git"})
            is_hidden = f"{os.sep}." in folder.removeprefix(path.rstrip(os.sep))
            if not (files or subfolders) and repository.is_submodule(real_folder):
                cause = "it is a submodule that is not checked out"
                self._unchecked.append(InputError(cause, os.path.normpath(folder)))
            subfolders.clear()
            sources = sorted(name for name in files if is_source(name) or is_template(name))
            for name in (*sources, *names):
                found, real = os.path.normpath(f"{folder}/{name}"), os.path.join(real_folder, name)
                hides = is_hidden or name.startswith(".")
                if repository.is_ignored(real) or (may_exclude and repository.is_excluded(real)):
                    self._left_out += [] if hides or name == "__pycache__" else [found]
                elif os.path.isfile(found) and hides:
                    self._hidden.append(found)
                elif os.path.isfile(found):
                    yield found
                elif os.path.isdir(found) and not os.path.islink(found):
                    subfolders.append(name)
                elif not (hides or self._is_searched(found)):
                    cause = "it links to a folder" if name in names else "it is not a regular file"
                    self._unchecked.append(InputError(f"{cause}; name it to check it", found))

    def _is_searched(self, link: str) -> bool:
        target = os.path.realpath(link)
        return os.path.isdir(target) and any(is_within(target, p) for p in self.repository.paths)

    def _add_read_error(self, error: OSError) -> None:
        self._read_errors.append(InputError(f"cannot be read: {error.strerror}", error.filename))


def _file_id(path: str) -> object:
    """The same for every name of one file, so that it is checked and fixed once."""
    try:
        status = os.stat(path)
    except OSError:
        return path
    return (status.st_dev, status.st_ino) if status.st_ino else path
