"""The report for a person: each violation with its source, then the warnings, then a summary."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from webhook.check.contents import WorkloadManifest
from webhook.check.formats.diagnostics import Diagnostic, diagnostics
from webhook.check.parallel import spread
from webhook.check.report import CheckReport, planned_fixes
from webhook.engine.findings import Violation
from webhook.engine.outage import Outage
from webhook.manifests.dialect import with_line_feeds
from webhook.manifests.objects import Position, foremost
from webhook.manifests.reader import Document
from webhook.reports.outage import outage_lines
from webhook.text import counted, listed, printable

_ANSI_CODES = {"error": "1;31", "warning": "1;33", "note": "1;36", "good": "1;32", "frame": "34"}
_MAX_LOCATIONS_PER_WARNING = 3
_MAX_LINE_LENGTH = 200
_VALUE_AFTER_KEY = re.compile(r"""["']?\s*:\s*[^,}#]*[^,}#\s]""")

_Block = tuple[str, object]
"""Some lines, and if they are an excerpt, what it is of."""


class TextWriter:
    def __init__(self, *, colour: bool = False) -> None:
        self._colour = colour
        self._lines = lru_cache(maxsize=1)(_lines)

    def report(self, report: CheckReport) -> Iterator[str]:
        # One default often goes to every container in a chart. It is reported once, at the end.
        warnings_by_text: dict[str, list[Diagnostic]] = {}

        def violations() -> Iterator[tuple[Diagnostic, Violation]]:
            for each in diagnostics(report):
                if isinstance(each.finding, Violation):
                    yield each, each.finding
                else:
                    warnings_by_text.setdefault(each.finding.text, []).append(each)

        last_excerpt = None
        for _, blocks in spread(lambda each: self._violation(*each), violations(), report.cores):
            for text, excerpt in blocks:
                # With --strict, every value that a container lacks points at the same line.
                if text and (not excerpt or excerpt != last_excerpt):
                    yield text
                last_excerpt = excerpt or last_excerpt
        for group in warnings_by_text.values():
            yield from self._warning(group)
        yield from (self._heading("note", "note", note) for note in report.notes)
        yield from (self._heading("error", "not fixed", str(error)) for error in report.unfixed)
        yield from (self._heading("error", "error", str(error)) for error in report.errors)
        if report.notes or report.unfixed or report.errors:
            yield ""
        yield from self.summary(report)

    def _violation(self, diagnostic: Diagnostic, violation: Violation) -> Iterator[_Block]:
        level, workload = diagnostic.level, diagnostic.workload
        reason = f"{violation.reason}: " if violation.reason else ""
        message = f"{reason}{violation.subject}: {violation.problem}"
        yield self._heading(level, f"{level}[{violation.rule}]", message), None
        positions = [workload.position(field) for field in diagnostic.fields]
        first = foremost(positions)
        yield self._location(diagnostic, first), None
        # A limit may be set in a patch, and its request in the base.
        by_file: dict[str, list[tuple[Position, str | int]]] = {first.file: []}
        for position, field in zip(positions, diagnostic.fields, strict=True):
            by_file.setdefault(position.file, []).append((position, field[-1]))
        for file, keys in by_file.items():
            if file != first.file:
                place = f"{printable(file)}:{keys[0][0].line}"
                yield f"{self._styled('frame', '    :::')} {place}", None
            yield self._source(level, keys)
        yield self._styled("frame", "      =") + f" help: {printable(violation.remedy)}\n", None

    def _source(self, level: str, keys: list[tuple[Position, str | int]]) -> _Block:
        document = keys[0][0].document
        keys_by_line = {at.line: key for at, key in keys if at.document.start == document.start}
        lines = []
        for number, text, span in _excerpt(
            self._lines(document), document.first_line, keys_by_line
        ):
            lines.append(self._styled("frame", f"{number:>5} |") + f" {text}")
            if span:
                carets = self._styled(level, "^" * (span[1] - span[0]))
                lines.append(self._styled("frame", "      |") + f" {' ' * span[0]}{carets}")
        return "\n".join(lines), (document.name, keys_by_line)

    def _warning(self, group: list[Diagnostic]) -> Iterator[str]:
        yield self._heading("warning", "warning", str(group[0].finding))
        for each in group[:_MAX_LOCATIONS_PER_WARNING]:
            location, subject = self._location(each, each.position), each.finding.subject
            yield f"{location}, {subject}" if subject and len(group) > 1 else location
        if len(group) > _MAX_LOCATIONS_PER_WARNING:
            yield f"        and {len(group) - _MAX_LOCATIONS_PER_WARNING:,} more like it"
        yield ""

    def summary(self, report: CheckReport) -> Iterator[str]:
        total, denied, rules = len(report.results), 0, Counter[str]()
        allowed: list[tuple[str, Outage]] = []
        for result in report.results:
            if denials := result.decision.denials:
                denied += 1
                rules.update(each.rule for each in denials)
            elif not result.workload.fragment:
                allowed.append((_full_name(result.workload), result.outage))
        yield from outage_lines(allowed)
        if report.fixed:
            yield self._styled("good", f"Fixed {counted(len(report.fixed), 'file')}.")
        totals = [
            self._styled(style, text)
            for count, style, text in (
                (denied, "error", f"{denied:,} denied"),
                (total - denied, "good", f"{total - denied:,} allowed"),
                (report.unchecked, "warning", f"{len(report.unchecked):,} unchecked"),
                (report.errors, "error", f"{counted(len(report.errors), 'error')} in the input"),
            )
            if count
        ]
        counts = (len(report.renderings), "build"), (report.file_count, "file")
        places = listed([counted(*each) for each in counts if each[0]]) or "0 files"
        scope = f"{counted(report.object_count, 'object')} in {places}"
        checked = f"Checked {counted(total, 'workload')} among {scope}"
        yield f"{checked}: {listed(totals)}." if totals else f"{checked}."
        if rules.total() > 1:
            yield f"Denied for: {', '.join(f'{n:,} {rule}' for rule, n in rules.most_common())}."
        if not report.fix_requested and any(planned_fixes(report)):
            fix = (
                "--fix --strict` writes guessed defaults and" if report.strict else "--fix` writes"
            )
            yield f"`plimsoll check {fix} corrections; `--diff` shows them."

    def _heading(self, style: str, label: str, text: str) -> str:
        return f"{self._styled(style, label)}: {self._styled('bold', printable(text))}"

    def _location(self, diagnostic: Diagnostic, at: Position) -> str:
        arrow = self._styled("frame", "    -->")
        return f"{arrow} {printable(at.file)}:{at.line} in {diagnostic.workload_name}"

    def _styled(self, style: str, text: str) -> str:
        return f"\x1b[{_ANSI_CODES.get(style, '1')}m{text}\x1b[0m" if self._colour else text


def _full_name(workload: WorkloadManifest) -> str:
    name = f"{workload.namespace}/{workload.name[:253]}"
    return f"{name} ({workload.build})" if workload.build else name


def _excerpt(
    lines: list[str], first_line: int, keys_by_line: dict[int, str | int]
) -> Iterator[tuple[int, str, tuple[int, int] | None]]:
    """The lines to show, each after its parent line, with the columns to underline."""
    shown = {number - first_line for number in keys_by_line}
    if any(len(lines[index]) > _MAX_LINE_LENGTH for index in shown):
        return  # Minified: the line may hold anything, the environment's secrets included.
    for index in list(shown):
        for above in range(index - 1, max(index - 8, -1), -1):
            if lines[above] and _indent(lines[above]) < _indent(lines[index]):
                if lines[above].endswith((":", "{")):
                    shown.add(above)
                break
    margin = min(_indent(lines[index]) for index in shown)
    for index in sorted(shown):
        text = printable(lines[index][margin:].replace("\t", "  "))
        key = keys_by_line.get(index + first_line)
        yield index + first_line, text, None if key is None else _span(text, str(key))


def _span(text: str, key: str) -> tuple[int, int]:
    start = text.find(key)
    if start >= 0 and (value := _VALUE_AFTER_KEY.match(text, start + len(key))):
        return start, value.end()
    return _indent(text), len(text)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _lines(document: Document) -> list[str]:
    return with_line_feeds(document.text).replace("\r\n", "\n").split("\n")
