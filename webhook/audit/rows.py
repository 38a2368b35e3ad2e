"""One workload's row: the verdicts on its template and on its pods, taken together."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from webhook.audit.verdicts import Verdict, Verdicts
from webhook.engine.findings import Change, Violation

Outcome = Literal["denied", "unjudged", "warned", "patched", "clean"]
OUTCOMES: tuple[Outcome, ...] = ("denied", "unjudged", "warned", "patched", "clean")
Shift = Literal[
    "newly denied", "no longer denied", "newly patched", "patched differently", "no longer patched"
]


class Finding(Struct, gc=False):
    violation: Violation
    in_template: bool = False
    pods: int = 0
    """How many of the running pods have it."""


class Row(Struct, gc=False):
    namespace: str
    api_version: str
    kind: str
    name: str
    uid: str
    template: Verdicts | None = None
    running: dict[Verdicts, int] = {}
    """How many pods got each."""
    error: str | None = None
    """Why some of it could not be judged."""

    @property
    def pods(self) -> int:
        return sum(self.running.values())

    @property
    def outcome(self) -> Outcome:
        outcome = _outcome(self._now())
        return "unjudged" if self.error and outcome != "denied" else outcome

    @property
    def was(self) -> Outcome | None:
        """Its outcome under the live policy, where a candidate is tried."""
        return _outcome(was) if (was := self._was()) else None

    @property
    def shift(self) -> Shift | None:
        """What the candidate changes for it."""
        if not (was := self._was()):
            return None
        is_denied, was_denied = self.outcome == "denied", self.was == "denied"
        if is_denied != was_denied:
            return "newly denied" if is_denied else "no longer denied"
        gained, lost = self.patch_differences
        if is_denied or not (gained or lost):
            return None
        if not self.changes:
            return "no longer patched"
        return "patched differently" if any(v.changes for v in was) else "newly patched"

    @property
    def patch_differences(self) -> tuple[list[Change], list[Change]]:
        """The changes that only the candidate makes, and those that only the live policy does."""
        new, old = (_distinct(v.changes for v in each) for each in (self._now(), self._was()))
        return [new[k] for k in new if k not in old], [old[k] for k in old if k not in new]

    @property
    def blocks(self) -> bool:
        """Whether it keeps its namespace from being ready."""
        return bool(self.error) or any(each.blocks for each in self._all())

    @property
    def findings(self) -> list[Finding]:
        found: dict[str, Finding] = {}
        for violation in self.template.now.violations if self.template else ():
            found[str(violation)] = Finding(violation, in_template=True)
        for verdicts, pods in self.running.items():
            for violation in verdicts.now.violations:
                found.setdefault(str(violation), Finding(violation)).pods += pods
        return list(found.values())

    @property
    def changes(self) -> list[Change]:
        return list(_distinct(verdict.changes for verdict in self._now()).values())

    @property
    def unenforced_changes(self) -> list[Change]:
        return list(_distinct(verdict.unenforced_changes for verdict in self._now()).values())

    def _all(self) -> Iterator[Verdicts]:
        if self.template:
            yield self.template
        yield from self.running

    def _now(self) -> list[Verdict]:
        return [each.now for each in self._all()]

    def _was(self) -> list[Verdict]:
        return [each.was for each in self._all() if each.was]


def _outcome(verdicts: list[Verdict]) -> Outcome:
    if not all(verdict.allowed for verdict in verdicts):
        return "denied"
    if any(verdict.violations or verdict.unenforced_changes for verdict in verdicts):
        return "warned"
    return "patched" if any(verdict.changes for verdict in verdicts) else "clean"


def _distinct(lists: Iterable[Iterable[Change]]) -> dict[object, Change]:
    return {(c.name, c.resource, c.side, c.value): c for changes in lists for c in changes}
