"""Writes the sizes into manifests, matching each workload by its identity."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from webhook.check.edited_files import EditedFile
from webhook.check.files import ManifestFiles
from webhook.check.fix import fix_and_check
from webhook.check.report import CheckReport
from webhook.errors import InputError
from webhook.kube.owners import WorkloadRef
from webhook.manifests.objects import SourceEdits
from webhook.recommend.recommendation import Recommendation, recommend_for
from webhook.recommend.report import RecommendReport, report_of
from webhook.text import listed


class FixReport(Struct):
    results: list[tuple[str, Recommendation]]
    """For each workload that was matched, with its file, overlay or chart."""
    not_in_cluster: list[tuple[str, WorkloadRef]]
    not_in_files: list[WorkloadRef]
    """Those that have a change to make."""
    edited: list[EditedFile]
    checked: CheckReport
    report: RecommendReport
    """Of the matched workloads alone, since the others keep their sizes."""

    @property
    def exit_code(self) -> int:
        if self.checked.errors or self.report.errors:
            return 2
        has_problems = any(sized.problems for _, sized in self.results)
        return 1 if self.checked.unfixed or has_problems or self.report.without_room else 0


def fix_files(
    report: RecommendReport, files: ManifestFiles, default_namespace: str, *, write: bool
) -> FixReport:
    """Each template is sized again as its file has it, since that may differ from the cluster's."""
    audited = report.audited
    measured = defaultdict(list)
    for each in report.results:
        measured[each.workload.template_holder or each.workload.ref].append(each.workload)
    results: list[tuple[str, Recommendation]] = []
    not_in_cluster: list[tuple[str, WorkloadRef]] = []
    ambiguous: dict[WorkloadRef, str] = {}

    def plan(checked: CheckReport) -> Iterator[SourceEdits]:
        by_ref = defaultdict(list)
        for result in checked.results:
            if not (written := result.workload).review:
                by_ref[written.ref].append(result)
        for ref, matches in by_ref.items():
            places = [each.workload.build or each.workload.file for each in matches]
            if ref not in measured:
                not_in_cluster.extend((place, ref) for place in places)
            elif len(set(places)) > 1:
                # They are for different clusters, and this one's use may starve another's pods.
                where = listed(sorted(set(places)))
                ambiguous[ref] = f"{ref} is in {where}; give only this cluster's PATH or values"
            elif len(measured[ref]) > 1:
                users = listed([str(each.ref) for each in measured[ref]])
                ambiguous[ref] = f"{ref} holds the template of {users}; size it for them all"
            else:
                for place, match in zip(places, matches, strict=True):
                    written = match.workload
                    sized = recommend_for(
                        written.pod,
                        match.decision.context,
                        measured[ref][0],
                        audited.largest_node,
                        lower=report.lower,
                    )
                    results.append((place, sized))
                    if edits := [edit.under(written.kind.template_path) for edit in sized.edits]:
                        yield written.source, edits

    inputs = files.load(audited.policy, default_namespace)
    labelled = {group.namespace.name: group.states.labelled for group in audited.namespaces}
    checked, edited = fix_and_check(files, inputs, labelled, plan, strict=False, write=write)
    checked.unfixed += map(InputError, ambiguous.values())
    matched = {sized.workload.ref for _, sized in results}
    own = [each for each in report.results if each.workload.ref in matched]
    matched |= {workload.ref for ref in ambiguous for workload in measured[ref]}
    changed = [each.workload.ref for each in report.results if each.changes]
    not_in_files = [ref for ref in changed if ref not in matched]
    report = report_of(audited, own, report.errors, lower=report.lower)
    return FixReport(results, not_in_cluster, not_in_files, edited, checked, report)
