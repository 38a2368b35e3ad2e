"""The repository around the paths given: its `.plimsoll.yaml`, and what Git says of its files."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Literal

import msgspec
from msgspec import Struct

from webhook.builds.fields import leaves
from webhook.builds.sources import (
    DEPLOYERS,
    HEADER,
    folders_above,
    for_os,
    in_real_folder,
    is_repository,
    is_source,
    is_within,
    path_in,
)
from webhook.errors import InputError
from webhook.manifests.objects import SourceLocation
from webhook.manifests.reader import STDIN, as_utf8, read_documents, read_file
from webhook.policy.schema_errors import schema_errors

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

CONFIG_FILE = ".plimsoll.yaml"

_GENERATED = rb"(?im)^#.*(do not edit|@generated|\b(auto-?generated|generated (by|from|file))\b)"
_SOPS = rb'(?m)^sops:|^\s*"sops": *\{'
_SET_FOR_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
"""They would point Git at the hook's own repository, even from within a submodule."""


class BuildEntry(Struct, forbid_unknown_fields=True, rename="camel"):
    """A chart with its values, or an overlay with options for kustomize."""

    chart: str = ""
    values: list[str] = []
    release: str = ""
    namespace: str = ""
    overlay: str = ""
    helm_charts: bool = False
    load_restrictor: Literal["LoadRestrictionsRootOnly", "LoadRestrictionsNone"] | None = None


class Config(Struct, forbid_unknown_fields=True):
    """Its paths start at the top of the repository."""

    policy: str = ""
    exclude: list[str] = []
    builds: list[BuildEntry] = []


def git(top: str, *arguments: str, stdin: str = "", **environment: str) -> str | None:
    """What it prints. None if it fails, or is not installed."""
    import subprocess

    command = ["git", "-C", top, *arguments]
    variables = {name: each for name, each in os.environ.items() if name not in _SET_FOR_HOOKS}
    variables |= environment
    try:
        done = subprocess.run(command, input=os.fsencode(stdin), env=variables, capture_output=True)
    except OSError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout)


class Repository:
    """Outside Git, the working directory stands for one if it has a `.plimsoll.yaml`."""

    def __init__(self, paths: Sequence[str], original: "Repository | None" = None) -> None:
        """A copy of an earlier revision takes its settings from the `original`."""
        self._top_of_folder = cache(_top_of_folder)
        self._ignored = cache(ignored_in)
        self.paths = {os.path.realpath(path) for path in paths if path != "-"}
        self.tops = sorted({top for path in paths if (top := self.top_of(path))})
        outside = [os.path.realpath(path) for path in paths if not self.top_of(path)]
        self._writable = [*self.tops, *outside]
        self.config, self.config_folder = Config(), ""
        self.is_current = original is None
        if original:
            self.config, self.names = original.config, original.names
            self.config_folder = self.top_of(".") or ""
            return
        for top in self.tops:
            if os.path.lexists(file := os.path.join(top, CONFIG_FILE)):
                if len(self.tops) > 1:
                    raise InputError("check this repository apart from the others", file)
                self.config, self.config_folder = _read_config(os.path.relpath(file)), top
            elif os.path.lexists(file := os.path.join(top, ".plimsoll.yml")):
                raise InputError(f"rename it to {CONFIG_FILE}", os.path.relpath(file))

    def top_of(self, path: str) -> str | None:
        return self._top_of_folder(path if os.path.isdir(path) else os.path.dirname(path))

    def from_top(self, name: str) -> str:
        """A name in a report, as the path that GitHub knows it by, even in a submodule."""
        path = in_real_folder(name)
        top = next((each for each in self.tops if is_within(path, each)), self.top_of(name))
        return os.path.relpath(path, top) if top and name != STDIN else name

    def in_config(self, path: str) -> str:
        return os.path.normpath(path_in(self.config_folder, path))

    @cached_property
    def names(self) -> set[str]:
        """What it is called on its remotes. Empty if it has none."""
        remotes = [git(top, "remote", "--verbose") or "" for top in self.tops]
        return {name_in_url(word) for each in remotes for word in each.split() if ":" in word}

    def has_deployers(self) -> bool:
        """Whether an object of Flux or Argo CD, outside the paths, may deploy a file in them.

        True if Git cannot say, as when it is missing or distrusts the folder's owner.
        """
        search = ["grep", "--untracked", "--quiet", "-F", *(f"-e{group}" for group, _ in DEPLOYERS)]
        tops = set(self.tops) - self.paths if self.paths else ()
        return not self.is_current or any(
            git(top, *search, "*.yaml", "*.yml") == "" or git(top, "rev-parse") is None
            for top in tops
        )

    def is_ignored(self, path: str) -> bool:
        """Whether Git ignores a file or a folder, given its real folder and its name."""
        top = self._top_of_folder(os.path.dirname(path))
        return top is not None and path in self._ignored(top)

    def is_within_ignored(self, path: str) -> bool:
        return any(map(self.is_ignored, (path, *folders_above(path))))

    def is_submodule(self, folder: str) -> bool:
        parent, name = os.path.split(folder)
        return (git(parent, "ls-files", "--stage", "--", name) or "").startswith("160000")

    @cached_property
    def uncommitted(self) -> set[str]:
        """In a hook, the files that CI will not have. pre-commit hides only changes to the rest."""
        tops = self.tops if os.environ.get("PRE_COMMIT") else ()
        return {path for top in tops for path in listed_by_git(top)}

    def is_excluded(self, path: str) -> bool:
        if path in self.uncommitted:
            return True
        if not (self.config.exclude and is_within(path, self.config_folder)):
            return False
        relative = path.removeprefix(self.config_folder) + "/" * os.path.isdir(path)
        return path != self.config_folder and self._exclude.match_file(relative[1:])

    @cached_property
    def _exclude(self) -> "GitIgnoreSpec":
        from pathspec import GitIgnoreSpec

        try:
            return GitIgnoreSpec.from_lines(
                re.sub(r"^(!?)\./", r"\1/", for_os(each)) for each in self.config.exclude
            )
        except ValueError as error:
            raise InputError(f"exclude: {error}", CONFIG_FILE) from error

    def files_in(self, top: str) -> Iterator[str]:
        """Every file in a real folder that Git does not ignore. A file stands for itself."""
        if os.path.isfile(top):
            yield top
        for folder, subfolders, names in os.walk(top):
            kept = (name for name in subfolders if name != ".git")
            subfolders[:] = sorted(n for n in kept if not self.is_ignored(os.path.join(folder, n)))
            paths = (os.path.join(folder, name) for name in sorted(names))
            yield from (path for path in paths if not self.is_ignored(path))

    def why_not_edited(self, name: str, data: bytes, given: Sequence[str] = ()) -> str | None:
        """`given` has more files that the user named."""
        path = os.path.realpath(name)
        own = (os.path.realpath(each) for each in given if not self.top_of(each))
        if not any(is_within(path, each) for each in (*self._writable, *own)):
            return f"it is outside the {'repository' if self.tops else 'paths given'}"
        if self.is_within_ignored(path):
            return "Git ignores it"
        named = filter(self.is_excluded, (*self.paths, *map(os.path.realpath, given)))
        if self.is_excluded(path) and not any(is_within(path, each) for each in named):
            excluded = f"{CONFIG_FILE} excludes it"
            return "Git does not track it" if path in self.uncommitted else excluded
        if re.search(_SOPS, data):
            return "an edit would break its SOPS checksum; change it with `sops edit`"
        header = re.match(HEADER, as_utf8(data))
        if (header and re.search(_GENERATED, header[0])) or path in self._marked_generated:
            return "it is marked as generated; change what generates it"
        return None

    @cached_property
    def _marked_generated(self) -> set[str]:
        marked = set()
        for top in self.tops:
            paths = "\0".join(filter(is_source, listed_by_git(top, "--cached")))
            printed = git(top, "check-attr", "-z", "--stdin", "linguist-generated", stdin=paths)
            words = (printed or "").split("\0")
            values = zip(words[::3], words[2::3], strict=False)
            marked |= {path for path, value in values if value in ("set", "true")}
        return marked


def name_in_url(url: str) -> str:
    """`shop` for git@example.com:team/shop.git. Forks and mirrors keep it."""
    return re.split("[/:]", url.lower().rstrip("/").removesuffix(".git"))[-1]


def _top_of_folder(folder: str) -> str | None:
    above = list(folders_above(os.path.join(os.path.realpath(folder), "file")))
    if is_repository(above[-1]):
        return above[-1]
    return os.getcwd() if os.getcwd() in above and os.path.exists(CONFIG_FILE) else None


def ignored_in(top: str) -> set[str]:
    return listed_by_git(top, "--ignored", "--directory")


def listed_by_git(top: str, *arguments: str) -> set[str]:
    names = git(top, "ls-files", "-z", "--others", "--exclude-standard", *arguments) or ""
    return {os.path.normpath(os.path.join(top, name)) for name in names.split("\0") if name}


def _read_config(name: str) -> Config:
    documents = read_documents(read_file(name), name, unique_keys=True)
    if not documents:
        return Config()
    if len(documents) > 1:
        raise InputError("it may hold only one document", name, documents[1].first_line)
    place, value = SourceLocation(documents[0]), documents[0].value
    if errors := [str(place.error(*each)) for each in schema_errors(value, Config)]:
        raise InputError("\n".join(errors))
    for path, leaf in leaves(value):
        if "\0" in str(leaf):
            raise place.error(path, "may not hold a NUL character")
    config = msgspec.convert({key: each for key, each in value.items() if each}, Config)
    for index, entry in enumerate(config.builds):
        of_chart = entry.chart or entry.values or entry.release
        of_overlay = entry.overlay or entry.helm_charts or entry.load_restrictor
        if (of_chart and of_overlay) or not (entry.chart or entry.overlay):
            cause = "give `chart` with its values and release, or `overlay` with its options"
            raise place.error(("builds", index), cause)
    return config
