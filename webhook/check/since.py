"""For `--since`: lets through the violations that an earlier revision had too."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import chdir, suppress
from functools import partial
from glob import glob
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import replace

from webhook.builds.fields import text_at
from webhook.builds.helm.chart import RenderedChart
from webhook.builds.helm.templates import template_of
from webhook.builds.helm.values import DEPENDENCY_FILES, dependencies, metadata_of
from webhook.builds.repository import git, ignored_in, listed_by_git
from webhook.builds.sources import CHART_FILE, SourceFiles, is_build, is_repository, is_within
from webhook.check.contents import WorkloadManifest
from webhook.check.files import ManifestFiles
from webhook.check.fragments import sides_of
from webhook.check.inputs import Inputs
from webhook.check.report import CheckReport, CheckResult, check_workloads
from webhook.engine.excuses import allow_existing_violations
from webhook.engine.findings import POD_LEVEL, Violation
from webhook.errors import InputError
from webhook.kube.namespace import Namespace
from webhook.text import FieldPath, counted, printable, quoted

_SUBMODULE = r"(?:^|\0)160000 (\w+) 0\t([^\0]+)"
_IN_CHARTS = r"[/\\]charts([/\\][^/\\]+)?$"


class Revision:
    def __init__(self, files: ManifestFiles, name: str) -> None:
        tops, paths = files.repository.tops, files.repository.paths
        if len(tops) != 1 or "-" in files.paths or not all(is_within(p, tops[0]) for p in paths):
            raise InputError("--since needs paths that are all in one Git repository")
        self._files, self._name, self._top = files, name, tops[0]
        tree = git(self._top, "rev-parse", "--verify", "--end-of-options", f"{name}^{{tree}}")
        if tree is None and name == "HEAD":  # Before the first commit, all is new.
            tree = git(self._top, "mktree")
        if tree is None:
            raise InputError(f"git cannot find {quoted(name)}; in a shallow clone, fetch it first")
        self._tree = tree.strip()
        self._notes: list[str] = []
        self._newer: set[tuple[str, str]] = set()
        """The chart's folder and the name of each dependency for which another stands in."""

    def allow_old(self, report: CheckReport, inputs: Inputs, live: Mapping[str, Namespace]) -> None:
        """Both revisions are checked with today's policy and `.plimsoll.yaml`."""
        if all(result.decision.allowed for result in report.results):
            return
        with TemporaryDirectory(prefix="plimsoll-") as folder:
            top = os.path.join(os.path.realpath(folder), "top")
            if not self._check_out(self._top, self._tree, top):
                raise InputError(f"git cannot check out {quoted(self._name)}")
            cwd = os.getcwd() if is_within(os.getcwd(), self._top) else self._top
            os.makedirs(cwd_in_copy := top + cwd.removeprefix(self._top), exist_ok=True)
            moved = {
                path: self._in_copy(path, top, cwd)
                for path in (*self._files.paths, *self._files.values)
            }
            with chdir(cwd_in_copy):
                files = self._files.in_copy(moved)
                old = files.load(inputs.policy, inputs.default_namespace)
                results = check_workloads(old, live, strict=report.strict).results
                for result in results if self._newer else ():
                    self._keep_certain(result, old)
        report.notes += self._notes
        here = partial(_place, top=self._top, cwd=os.getcwd())
        now = {(_identity(each.workload), here(each.workload)) for each in report.results}
        earlier: dict[object, list[CheckResult]] = defaultdict(list)
        for result in results:
            key = _identity(result.workload), _place(result.workload, top, cwd_in_copy)
            earlier[key if key in now else key[0]].append(result)  # Or else it may have moved.
        report.old_reason, count = f"no worse than in {self._name}", 0
        for result in report.results:
            identity, denials = _identity(result.workload), len(result.decision.denials)
            if same := earlier[identity, here(result.workload)] or earlier[identity]:
                was = same.pop(0).decision
                result.decision = allow_existing_violations(result.decision, was, report.old_reason)
                count += denials - len(result.decision.denials)
        if count:
            report.notes.append(
                f"let through: {counted(count, 'violation')} {printable(report.old_reason)}"
            )

    def _in_copy(self, path: str, top: str, cwd: str) -> str:
        real = os.path.realpath(path)
        if not is_within(real, self._top):
            return real
        in_copy = top + real.removeprefix(self._top)
        return in_copy if os.path.isabs(path) else os.path.relpath(real, cwd)

    def _check_out(self, repository: str, revision: str, top: str) -> bool:
        """With submodules, and through an index of its own, so that the repository is unchanged."""
        os.makedirs(os.path.join(top, ".git"))
        run = partial(git, repository, GIT_INDEX_FILE=os.path.join(top, ".git", "index"))
        for command in (["read-tree", revision], ["checkout-index", "--all", f"--prefix={top}/"]):
            if run(*command) is None:
                return False
        for commit, name in re.findall(_SUBMODULE, run("ls-files", "--stage", "-z") or ""):
            submodule, copy = os.path.join(repository, name), os.path.join(top, name)
            if is_repository(submodule) and not self._check_out(submodule, commit, copy):
                self._note(submodule, "this submodule's commit", "all in it is new")
        fetched = defaultdict(list)
        for path in sorted(ignored_in(repository) | listed_by_git(repository, "*charts/*.tgz")):
            if (chart := re.sub(_IN_CHARTS, "", path)) != path:
                fetched[chart].append(path)
        for chart, paths in fetched.items():
            earlier = top + chart.removeprefix(repository)
            inside = (is_within(os.path.realpath(f"{earlier}/{n}"), top) for n in ("", "charts"))
            if is_build(earlier) and all(inside):
                self._lend(paths, chart, earlier)
        return True

    def _lend(self, fetched: list[str], chart: str, earlier: str) -> None:
        """Git does not have the dependencies of a chart, so today's stand in."""
        now, was = _fetched(chart), _fetched(earlier)
        differing = now ^ was
        if locked := _fetched(earlier, locked=True):
            differing |= locked ^ _fetched(chart, locked=True)
        if changed := {each[0] for each in differing}:
            if glob("charts/*.tgz", root_dir=earlier):
                return  # It has them after all.
            self._newer |= {(earlier, name) for name in changed}
            self._note(chart, "what this chart depended on", "all that it may set is new")
            _unpin(earlier, changed, kept={each[0] for each in now})
        for path in fetched:
            copy = earlier + path.removeprefix(chart)
            with suppress(OSError):
                os.makedirs(os.path.dirname(copy), exist_ok=True)
                os.symlink(path, copy)

    def _keep_certain(self, result: CheckResult, inputs: Inputs) -> None:
        """Drops each violation that the real dependencies may not have had."""
        workload, decision = result.workload, result.decision
        chart = inputs.renderings.get(workload.build or "")
        if not isinstance(chart, RenderedChart):
            return
        depends = partial(chart.may_depend_on, self._newer, workload.source)
        certain = [
            violation
            for violation in decision.violations
            if not any(depends(workload.path_of(field)) for field in _fields(violation))
        ]
        result.decision = replace(decision, violations=certain)

    def _note(self, folder: str, what: str, effect: str) -> None:
        cause = f"{what} in {self._name} is not fetched, so {effect}"
        self._notes.append(printable(f"{os.path.relpath(folder)}: {cause}"))


def _fetched(chart: str, *, locked: bool = False) -> set[tuple[str, ...]]:
    """The name, version and repository of each dependency that helm fetches."""
    return {
        tuple(str(each.get(key)) for key in ("name", "version", "repository"))
        for each in dependencies(chart, SourceFiles(relative_names=False), locked=locked)
        if not text_at(each, "repository").startswith("file://")
    }


def _unpin(chart: str, changed: set[str], kept: set[str]) -> None:
    """Helm gives no alias to another version of a dependency, and fails if one is gone."""
    metadata = metadata_of(chart, SourceFiles(relative_names=False))
    metadata["dependencies"] = [
        each | {"version": ">=0.0.0-0"} if text_at(each, "name") in changed else each
        for each in metadata["dependencies"]
        if text_at(each, "name") not in changed - kept
    ]
    for name in DEPENDENCY_FILES:
        Path(chart, name).unlink(missing_ok=True)  # It may be a link out of the copy.
    Path(chart, CHART_FILE).write_bytes(msgspec.json.encode(metadata))


def _fields(violation: Violation) -> list[FieldPath]:
    """The amounts that it rests on. A pod's total has none of its own."""
    path = violation.path
    if violation.index == POD_LEVEL or "resources" not in path or not violation.resource:
        return [path]
    block = path[: path.index("resources") + 1]
    return [(*block, f"{side}s", violation.resource) for side in sides_of(violation)]


def _identity(workload: WorkloadManifest) -> object:
    """A chart's test pods and hooks often have random names, so their template stands in."""
    template = template_of(workload.source.document) if workload.build else None
    has_any_name = template and workload.kind.kind in ("Pod", "Job")
    return (workload.namespace, template) if has_any_name else (workload.ref, workload.fragment)


def _place(workload: WorkloadManifest, top: str, cwd: str) -> str:
    """Its build or file, the same in both revisions."""
    name = os.path.normpath(os.path.join(cwd, workload.build or workload.file))
    return name.replace(top, "")
