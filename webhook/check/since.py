"""For `--since`: lets through the violations that an earlier revision had too."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import chdir, suppress
from functools import partial
from tempfile import TemporaryDirectory

from webhook.builds.fields import list_at, text_at
from webhook.builds.helm.templates import template_of
from webhook.builds.repository import git, ignored_in, listed_by_git
from webhook.builds.sources import (
    CHART_FILE,
    SourceFiles,
    is_chart,
    is_repository,
    is_within,
    kustomization_in,
)
from webhook.check.contents import WorkloadManifest
from webhook.check.files import ManifestFiles
from webhook.check.inputs import Inputs
from webhook.check.report import CheckReport, CheckResult, check_workloads
from webhook.engine.excuses import allow_existing_violations
from webhook.errors import InputError
from webhook.kube.namespace import Namespace
from webhook.text import counted, printable, quoted

_SUBMODULE = r"(?:^|\0)160000 (\w+) 0\t([^\0]+)"
_IN_CHARTS = r"[/\\]charts([/\\][^/\\]+)?$"
_COMMIT = "this submodule's commit"
_DEPENDENCY_FILES = (CHART_FILE, "Chart.lock", "requirements.yaml", "requirements.lock")


class Revision:
    def __init__(self, files: ManifestFiles, name: str) -> None:
        tops, paths = files.repository.tops, files.repository.paths
        if len(tops) != 1 or "-" in files.paths or not all(is_within(p, tops[0]) for p in paths):
            raise InputError("--since needs paths that are all in one Git repository")
        self._files, self._name, self._top = files, name, tops[0]
        tree = git(self._top, "rev-parse", "--verify", "--end-of-options", f"{name}^{{tree}}")
        if tree is None:
            raise InputError(f"git cannot find {quoted(name)}; in a shallow clone, fetch it first")
        self._tree = tree.strip()

    def allow_old(self, report: CheckReport, inputs: Inputs, live: Mapping[str, Namespace]) -> None:
        """Both revisions are checked with today's policy and `.plimsoll.yaml`."""
        if all(result.decision.allowed for result in report.results):
            return
        with TemporaryDirectory(prefix="plimsoll-") as folder:
            top = os.path.join(os.path.realpath(folder), "top")
            for missing, what in _check_out(self._top, self._tree, top):
                if (missing, what) == (self._top, _COMMIT):
                    raise InputError(f"git cannot check out {quoted(self._name)}")
                cause = f"{what} in {self._name} is not fetched, so all in it is new"
                report.notes.append(printable(f"{os.path.relpath(missing)}: {cause}"))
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


def _check_out(repository: str, revision: str, top: str) -> list[tuple[str, str]]:
    """Copies a revision with its submodules. Returns each folder that lacks something, and what.

    It goes through an index of its own, so that nothing in the repository changes.
    """
    os.makedirs(os.path.join(top, ".git"))
    run = partial(git, repository, GIT_INDEX_FILE=os.path.join(top, ".git", "index"))
    for command in (["read-tree", revision], ["checkout-index", "--all", f"--prefix={top}/"]):
        if run(*command) is None:
            return [(repository, _COMMIT)]
    missing = []
    for commit, name in re.findall(_SUBMODULE, run("ls-files", "--stage", "-z") or ""):
        if is_repository(submodule := os.path.join(repository, name)):
            missing += _check_out(submodule, commit, os.path.join(top, name))
    # Git does not have the dependencies of charts, so today's stand in if they are the same.
    for path in sorted(ignored_in(repository) | listed_by_git(repository, "*charts/*.tgz")):
        copy = top + path.removeprefix(repository)
        chart, earlier = (re.sub(_IN_CHARTS, "", each) for each in (path, copy))
        is_dependency = chart != path and (is_chart(earlier) or kustomization_in(earlier))
        if not (is_dependency and is_within(os.path.realpath(copy), top)):
            continue
        names = [name for name in _DEPENDENCY_FILES if os.path.isfile(f"{earlier}/{name}")]
        if any(_fetched(chart, name) != _fetched(earlier, name) for name in names):
            missing.append((chart, "what this chart depended on"))
            continue
        with suppress(OSError):
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            os.symlink(path, copy)
    return list(dict.fromkeys(missing))


def _fetched(chart: str, name: str) -> set[tuple[str, ...]]:
    """The dependencies that one of a chart's files has helm fetch."""
    document = SourceFiles(relative_names=False).first_document(os.path.join(chart, name))
    return {
        tuple(text_at(each, key) for key in ("name", "version", "repository"))
        for each in list_at(document.value, "dependencies")
        if not text_at(each, "repository").startswith("file://")
    }


def _identity(workload: WorkloadManifest) -> object:
    """A chart's test pods and hooks often have random names, so their template stands in."""
    template = template_of(workload.source.document) if workload.build else None
    has_any_name = template and workload.kind.kind in ("Pod", "Job")
    return (workload.namespace, template) if has_any_name else (workload.ref, workload.fragment)


def _place(workload: WorkloadManifest, top: str, cwd: str) -> str:
    """Its build or file, the same in both revisions."""
    name = os.path.normpath(os.path.join(cwd, workload.build or workload.file))
    return name.replace(top, "")
