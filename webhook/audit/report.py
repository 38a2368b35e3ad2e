"""All that an audit found."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from webhook.audit.impact import Reserved
from webhook.audit.rows import Outcome, Row
from webhook.audit.waivers import WaiverUse
from webhook.kube.namespace import Namespace


class Section(Struct):
    """One namespace, with its worst workloads first."""

    namespace: Namespace
    rows: list[Row]

    @property
    def outcomes(self) -> Counter[Outcome]:
        return Counter(row.outcome for row in self.rows)

    @property
    def ready(self) -> bool:
        """Whether nothing that it holds would be denied once it is switched on."""
        return not any(row.blocks for row in self.rows)


class Basis(Struct, frozen=True):
    """Which policy was audited, and why that one."""

    digest: str = ""
    file: str | None = None
    """Of a candidate."""
    live_digest: str | None = None
    """None where no installation was found."""
    saved: bool = False
    """Whether the cluster was read from files, which may simply not hold the installation."""


class Report(Struct, kw_only=True):
    basis: Basis = Basis()
    sections: list[Section]
    excluded: list[str]
    """The namespaces that the webhooks are never called for."""
    only: str | None
    skipped: dict[str, int]
    """How many pods were not judged, by what they are."""
    waivers: list[WaiverUse]
    reserved: list[Reserved]
    reserved_live: list[Reserved] | None
    """The same under the live policy, where a candidate is tried."""
    nodes: int
    overfull: dict[str, list[Reserved]]
    notes: list[str]

    @property
    def rows(self) -> Iterator[Row]:
        return (row for section in self.sections for row in section.rows)

    @property
    def outcomes(self) -> Counter[Outcome]:
        return Counter(row.outcome for row in self.rows)

    @property
    def exit_code(self) -> int:
        if any(row.error for row in self.rows):
            return 2
        return 1 if self.outcomes["denied"] else 0
