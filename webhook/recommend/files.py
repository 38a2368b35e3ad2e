"""Writes the sizes into manifests, matching each workload by kind, namespace and name."""

from collections.abc import Iterator

from msgspec import Struct

from webhook.check.files import ManifestFiles
from webhook.check.fix import EditedFile, fix_and_check
from webhook.check.report import CheckReport, SourceEdits
from webhook.recommend.recommendation import Recommendation, recommend_for
from webhook.recommend.report import RecommendReport
from webhook.usage.model import WorkloadKey


class FixReport(Struct):
    results: list[tuple[str, Recommendation]]
    """For each workload that was matched, with its file."""
    not_in_cluster: list[tuple[str, WorkloadKey]]
    not_in_files: list[WorkloadKey]
    """Those that have a change to make."""
    edited: list[EditedFile]
    checked: CheckReport

    @property
    def exit_code(self) -> int:
        if self.checked.errors:
            return 2
        return 1 if self.checked.unfixed or any(r.problems for _, r in self.results) else 0


def fix_files(
    report: RecommendReport, files: ManifestFiles, default_namespace: str, *, write: bool
) -> FixReport:
    """Each template is sized again as its file has it, since that may differ from the cluster's."""
    measured = {each.workload.key: each.workload for each in report.results}
    results: list[tuple[str, Recommendation]] = []
    not_in_cluster: list[tuple[str, WorkloadKey]] = []

    def plan(checked: CheckReport) -> Iterator[SourceEdits]:
        results.clear()
        not_in_cluster.clear()
        for result in checked.results:
            written = result.workload
            key = written.namespace, written.kind.kind, written.name
            if written.review or key not in measured:
                not_in_cluster.append((written.file, key))
                continue
            sized = recommend_for(written.pod, result.decision.context, measured[key])
            results.append((written.file, sized))
            if edits := sized.edits:
                yield written.source, [edit.under(written.kind.template_path) for edit in edits]

    inputs = files.load(report.policy, default_namespace)
    checked, edited = fix_and_check(
        files, inputs, report.namespaces, plan, strict=False, write=write
    )
    matched = {sized.workload.key for _, sized in results}
    changed = [each.workload.key for each in report.results if each.changes]
    not_in_files = [key for key in changed if key not in matched]
    return FixReport(results, not_in_cluster, not_in_files, edited, checked)
