"""The built-in verifier: checks an answer, claim by claim, against the evidence that the agent had."""

from collections.abc import Iterator
from dataclasses import dataclass

from agents.deadline import Deadline
from agents.local import embeddings
from verification.core.assessment import Assessment, Claim
from verification.core.case import Case
from verification.core.grounding import kinds
from verification.core.grounding.facts import Evidence
from verification.core.grounding.grading import assess
from verification.core.grounding.questions import Question
from verification.core.grounding.reading import Finding, Reader
from verification.core.grounding.relevance import best_answer, find_gap
from verification.core.grounding.statements import Statement
from verification.core.grounding.units import units_of


@dataclass(frozen=True)
class Checked:
    passed_until: int  # the draft may be shown up to here
    failed: Claim | None = None


def warm_up() -> None:
    """Blocks until every model is loaded. Raises `ServiceError`."""
    kinds.reader(None)
    embeddings.load()


def ground(case: Case, deadline: Deadline) -> Assessment:
    return Grounding(case, deadline).finish(case.answer)


class Grounding:
    """Checks one answer while it is being written. `case.answer` is ignored."""

    def __init__(self, case: Case, deadline: Deadline) -> None:
        self._deadline, self._evidence = deadline, Evidence(case)
        self._question = Question(case.question, case.history[-1].question if case.history else "")
        self._reader = Reader(self._evidence, self._question, deadline)
        self._passed = ""
        self._findings: list[Finding] = []

    def check_so_far(self, text: str) -> Checked:
        """Checks all but the last statement, which may still grow, and stops at the first that fails."""
        best_answer(self._question, self._evidence)  # while the first sentence is still being written
        if not text.startswith(self._passed):
            self._passed = ""
        for finding in self._read(units_of(text)[:-1]):
            if finding.failed:
                return Checked(min(len(self._passed), finding.statement.start), finding.claim(text))
            self._passed = max(self._passed, text[: finding.statement.end], key=len)
        return Checked(len(self._passed))

    def finish(self, answer: str) -> Assessment:
        findings = list(self._read(units_of(answer)))
        failed = any(finding.failed for finding in findings)
        gap = None if failed else find_gap(findings, self._question, self._evidence, self._deadline)
        return assess(answer, findings, gap)

    def _read(self, units: list[Statement]) -> Iterator[Finding]:
        """A statement is read again only if it, or one before it, has changed."""
        for place, statement in enumerate(units):
            self._deadline.check()
            if [finding.statement for finding in self._findings[place : place + 1]] != [statement]:
                self._findings[place:] = [self._reader.read(statement, self._findings[:place])]
            yield self._findings[place]
