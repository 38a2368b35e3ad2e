"""The report for a person: each violation with its source, then the warnings, then a count."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from webhook.check.report import Report
from webhook.errors import InputError
from webhook.manifests.reader import Document
from webhook.reports.check.diagnostics import Diagnostic, diagnostics
from webhook.text import counted, listed, printable

_CODES = {"error": "1;31", "warning": "1;33", "note": "1;36", "good": "1;32", "frame": "34"}
_MOST_PLACES = 3
_LONGEST_LINE = 200
_VALUE = re.compile(r"""["']?\s*:\s*[^,}#]*[^,}#\s]""")


def render(report: Report, *, colour: bool = False) -> str:
    return "".join([f"{line}\n" for line in _Writer(colour).report(report)])


def summary(report: Report) -> str:
    return "".join([f"{line}\n" for line in _Writer(colour=False).summary(report)])


class _Writer:
    def __init__(self, colour: bool) -> None:
        self._colour = colour
        self._shown: object = None
        self._lines = lru_cache(maxsize=1)(_lines)

    def report(self, report: Report) -> Iterator[str]:
        # One default often goes to every container in a chart. It is told once, at the end.
        alike: dict[str, list[Diagnostic]] = {}
        for each in diagnostics(report):
            if each.violation:
                yield from self._violation(each)
            else:
                alike.setdefault(each.message.removeprefix(each.subject), []).append(each)
        for group in alike.values():
            yield from self._warning(group)
        for note in report.notes:
            yield self._heading("note", "note", note)
        for error in report.unfixed:
            yield self._failure("not fixed", error)
        for error in report.errors:
            yield self._failure("error", error)
        if report.notes or report.unfixed or report.errors:
            yield ""
        yield from self.summary(report)

    def _violation(self, each: Diagnostic) -> Iterator[str]:
        violation = each.violation
        assert violation is not None
        marks = {each.line_of(field): field[-1] for field in each.fields}
        reason = f"{violation.reason}: " if violation.reason else ""
        yield self._heading(
            each.level,
            f"{each.level}[{violation.rule}]",
            f"{reason}{each.subject}: {violation.problem}",
        )
        yield self._place(each, next(iter(marks)))
        # With --strict, every value that is missing from a container points at one place.
        before, self._shown = self._shown, (each.file, marks)
        document = each.entry.place.document
        excerpt = _excerpt(self._lines(document), document.first_line, marks)
        for number, source, span in excerpt if before != self._shown else ():
            yield self._paint("frame", f"{number:>5} |") + f" {source}"
            if span:
                carets = self._paint(each.level, "^" * (span[1] - span[0]))
                yield self._paint("frame", "      |") + f" {' ' * span[0]}{carets}"
        yield self._paint("frame", "      =") + f" help: {printable(violation.remedy)}\n"

    def _warning(self, group: list[Diagnostic]) -> Iterator[str]:
        first, others = group[0], len(group) - 1
        yield self._heading("warning", "warning", first.message)
        for each in group[:_MOST_PLACES]:
            yield self._place(each, each.line, f", {each.subject}" * bool(others and each.subject))
        if len(group) > _MOST_PLACES:
            yield f"        and likewise {len(group) - _MOST_PLACES:,} more"
        yield ""

    def summary(self, report: Report) -> Iterator[str]:
        decisions = [each.decision for each in report.checked]
        denied = sum(not decision.allowed for decision in decisions)
        if report.fixed:
            yield self._paint("good", f"Fixed {counted(len(report.fixed), 'file')}.")
        outcomes = [
            self._paint(tone, words)
            for number, tone, words in (
                (denied, "error", f"{denied:,} denied"),
                (len(decisions) - denied, "good", f"{len(decisions) - denied:,} allowed"),
                (report.errors, "error", f"{counted(len(report.errors), 'error')} in the input"),
            )
            if number
        ]
        scope = f"{counted(report.objects, 'object')} in {counted(report.files, 'file')}"
        checked = f"Checked {counted(len(decisions), 'workload')} among {scope}"
        yield f"{checked}: {listed(outcomes)}." if outcomes else f"{checked}."
        rules = Counter(each.rule for decision in decisions for each in decision.denials)
        if rules.total() > 1:
            yield f"Denied for: {', '.join(f'{n:,} {rule}' for rule, n in rules.most_common())}."
        if report.fixable:
            yield "`plimsoll check --fix` writes defaults and corrections; `--diff` shows them."

    def _failure(self, label: str, error: InputError) -> str:
        return self._heading("error", label, str(error))

    def _heading(self, tone: str, label: str, text: str) -> str:
        return f"{self._paint(tone, label)}: {self._paint('bold', printable(text))}"

    def _place(self, each: Diagnostic, line: int, detail: str = "") -> str:
        arrow = self._paint("frame", "    -->")
        return f"{arrow} {printable(each.file)}:{line} in {each.owner}{detail}"

    def _paint(self, tone: str, text: str) -> str:
        return f"\x1b[{_CODES.get(tone, '1')}m{text}\x1b[0m" if self._colour else text


def _excerpt(
    lines: list[str], first: int, marks: dict[int, str | int]
) -> Iterator[tuple[int, str, tuple[int, int] | None]]:
    """Each marked line, below the line that it is nested in, and the span of its key and value."""
    shown = {number - first for number in marks}
    if any(len(lines[index]) > _LONGEST_LINE for index in shown):
        return  # Minified: the line may hold anything, the environment's secrets included.
    for index in list(shown):
        for above in range(index - 1, max(index - 8, -1), -1):
            if lines[above] and _indent(lines[above]) < _indent(lines[index]):
                if lines[above].endswith((":", "{")):
                    shown.add(above)
                break
    margin = min(_indent(lines[index]) for index in shown)
    for index in sorted(shown):
        source = printable(lines[index][margin:].replace("\t", "  "))
        key = marks.get(index + first)
        yield index + first, source, None if key is None else _span(source, str(key))


def _span(source: str, key: str) -> tuple[int, int]:
    start = source.find(key)
    if start >= 0 and (value := _VALUE.match(source, start + len(key))):
        return start, value.end()
    return _indent(source), len(source)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _lines(document: Document) -> list[str]:
    return document.text.replace("\r\n", "\n").split("\n")
