"""Writes the sizes into manifests, matching each workload by its identity."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import convert
from msgspec.structs import replace

from webhook.check.files import ManifestFiles
from webhook.check.fix import fix_and_check
from webhook.check.report import CheckReport
from webhook.engine.context import Context
from webhook.engine.findings import Change
from webhook.errors import InputError
from webhook.kube.owners import WorkloadRef
from webhook.kube.pod import Pod
from webhook.manifests.editor import apply_edits
from webhook.manifests.objects import SourceEdits
from webhook.recommend.recommendation import Recommendation, recommend_for
from webhook.recommend.report import FixReport, RecommendReport, report_of
from webhook.recommend.today import Today
from webhook.text import listed

_MAX_ROUNDS = 20


def _settled(pod: Pod, context: Context, today: Today, *, lower: bool) -> Recommendation:
    """Sizes it until nothing changes, so that a second `--fix` has nothing to do.

    In a file that is far from the cluster, one value may move the default or bound of another.
    """
    first = last = recommend_for(pod, context, today, lower=lower)
    changes: dict[object, Change] = {}
    for _ in range(_MAX_ROUNDS):
        if not last.changes:
            break
        for change in last.changes:
            earlier = changes.get((change.path, change.field), change)
            changes[change.path, change.field] = replace(change, was=earlier.was)
        pod = convert(apply_edits(pod, last.edits), Pod)
        last = recommend_for(pod, context, today, lower=lower)
    made = [each for each in changes.values() if each.value != each.was]
    return replace(first, changes=made, problems=last.problems)


def fix_files(
    report: RecommendReport, files: ManifestFiles, default_namespace: str, *, write: bool
) -> FixReport:
    """Each template is sized again as its file has it, since that may differ from the cluster's."""
    audited = report.audited
    measured = defaultdict(list)
    for each in report.results:
        measured[each.workload.template_holder or each.workload.ref].append(each)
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
                users = listed([str(each.workload.ref) for each in measured[ref]])
                ambiguous[ref] = f"{ref} holds the template of {users}; size it for them all"
            else:
                for place, match in zip(places, matches, strict=True):
                    written, (live,) = match.workload, measured[ref]
                    learned = labelled[ref.namespace].learned.of(live.workload.ref, written.pod)
                    context = replace(match.decision.context, learned=learned)
                    sized = _settled(written.pod, context, live.today, lower=report.lower)
                    results.append((place, sized))
                    if edits := [edit.under(written.kind.template_path) for edit in sized.edits]:
                        yield written.source, edits

    inputs = files.load(audited.policy, default_namespace)
    labelled = {group.namespace.name: group.states.labelled for group in audited.namespaces}
    checked, edited = fix_and_check(files, inputs, labelled, plan, strict=False, write=write)
    checked.unfixed += map(InputError, ambiguous.values())
    matched = {sized.workload.ref for _, sized in results}
    own = [each for each in report.results if each.workload.ref in matched]
    matched |= {each.workload.ref for ref in ambiguous for each in measured[ref]}
    changed = [each.workload.ref for each in report.results if each.changes]
    not_in_files = [ref for ref in changed if ref not in matched]
    report = report_of(audited, own, report.errors, lower=report.lower)
    return FixReport(results, not_in_cluster, not_in_files, edited, checked, report)
