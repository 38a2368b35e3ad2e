"""`check_workloads` in bounded memory: the decisions of a large input are never all held at once.

The engine is pure, so each pass over the results can decide them again, a batch at a time.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import cast

from msgspec.structs import replace

from webhook.check.inputs import Inputs, WorkloadManifest
from webhook.check.quotas import quota_warnings
from webhook.check.report import CheckReport, CheckResult, check_workloads
from webhook.engine.findings import PodWarning
from webhook.kube.namespace import Namespace

BATCH_SIZE = 500

Warnings = Mapping[int, tuple[PodWarning, ...]]
"""By the index of a result."""


def check_in_batches(
    inputs: Inputs, live: Mapping[str, Namespace], *, strict: bool, warnings: Warnings | None = None
) -> CheckReport:
    """The report of `check_workloads`, with `warnings` added. Its results can only be iterated."""
    results = _Results(inputs, live, strict)
    errors, notes = list(inputs.errors), dict.fromkeys(inputs.notes)

    def first_pass() -> Iterator[CheckResult]:
        for batch in results.batches():
            errors.extend(batch.errors)
            notes.update(dict.fromkeys(batch.notes))
            results.count += len(batch.results)
            yield from batch.results

    # A quota is shared by workloads in different batches.
    for index, warning in quota_warnings((each.workload, each.decision) for each in first_pass()):
        results.warnings[index] += (warning,)
    for index, added in (warnings or {}).items():
        results.warnings[index] += added
    listed = cast(list[CheckResult], results)
    return CheckReport(listed, errors, inputs.file_count, inputs.object_count, strict, list(notes))


def take_batches(
    inputs: Inputs, live: Mapping[str, Namespace], *, strict: bool
) -> Iterator[CheckReport]:
    """A report of each batch, whose workloads are removed from `inputs` to free their memory."""
    return _take(inputs, _namespaces(inputs, live), strict)


def take_results(report: CheckReport) -> Iterator[CheckResult]:
    """The last pass over the results, which frees each batch once it is done with."""
    results: Iterable[CheckResult] = report.results
    return results.take() if isinstance(results, _Results) else iter(results)


class _Results:
    def __init__(self, inputs: Inputs, live: Mapping[str, Namespace], strict: bool) -> None:
        self._inputs = inputs
        self._namespaces = _namespaces(inputs, live)
        self._strict = strict
        self._only_batch: CheckReport | None = None
        self.count = 0
        self.warnings: dict[int, tuple[PodWarning, ...]] = defaultdict(tuple)

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[CheckResult]:
        return self._results_of(self.batches())

    def take(self) -> Iterator[CheckResult]:
        if self._only_batch:
            return iter(self)
        return self._results_of(_take(self._inputs, self._namespaces, self._strict))

    def _results_of(self, batches: Iterator[CheckReport]) -> Iterator[CheckResult]:
        results = (result for batch in batches for result in batch.results)
        for index, result in enumerate(results):
            own = tuple(each for each in result.warnings if each.type != "quota")
            yield replace(result, warnings=own + self.warnings.get(index, ()))

    def batches(self) -> Iterator[CheckReport]:
        if self._only_batch:
            yield self._only_batch
            return
        workloads = self._inputs.workloads
        for start in range(0, len(workloads), BATCH_SIZE):
            batch = workloads[start : start + BATCH_SIZE]
            report = _check(self._inputs, batch, self._namespaces, self._strict)
            if len(batch) == len(workloads):
                self._only_batch = report
            yield report


def _namespaces(inputs: Inputs, live: Mapping[str, Namespace]) -> dict[str, Namespace]:
    """With the input's own settings applied once, so that every batch sees the same quotas."""
    return {each.name: each for each in inputs.namespaces(live)}


def _take(
    inputs: Inputs, namespaces: Mapping[str, Namespace], strict: bool
) -> Iterator[CheckReport]:
    while workloads := inputs.workloads[:BATCH_SIZE]:
        del inputs.workloads[:BATCH_SIZE]
        yield _check(inputs, workloads, namespaces, strict)


def _check(
    inputs: Inputs,
    workloads: list[WorkloadManifest],
    namespaces: Mapping[str, Namespace],
    strict: bool,
) -> CheckReport:
    batch = Inputs(inputs.policy, inputs.default_namespace)
    batch.workloads = workloads
    return check_workloads(batch, namespaces, strict=strict)
