"""How well the evidence supports one claim."""

import math
from dataclasses import dataclass

from agents.deadline import Deadline
from agents.local import entailment
from verification.core.grounding.amounts import at_other_rate, breaks_limit, in_other_branch, in_other_days
from verification.core.grounding.exhibits import exhibit
from verification.core.grounding.facts import Evidence, Fact
from verification.core.grounding.figures import figures
from verification.core.grounding.questions import Question, opening
from verification.core.grounding.statements import Statement
from verification.core.grounding.words import NEGATIVE, is_fragment, names, stems

WRONG_FIGURE = 0.02
# In log-odds of entailment. A claim scores one half at the bar, which rises with each word that the evidence lacks.
BAR, NEW_WORD, NEW_NAME = -1.8, 0.75, 3
BARE_FIGURE = 2.3  # it may be borrowed from another rule, with no new word to give that away
BARE_NAME = -1.5  # "The Leeds branch" is read with the whole question, all of which the model wants proved


@dataclass(frozen=True)
class Support:
    score: float
    fact: Fact | None = None
    contradicted: bool = False


def weigh(statement: Statement, before: str, evidence: Evidence, question: Question, deadline: Deadline) -> Support:
    """`before` is what the answer says up to the statement."""
    if not evidence.facts:
        return Support(0)
    shown = exhibit(statement, before, evidence, question)
    claim, nearest = stems(statement.text), shown.facts[0]
    if shown.invents_figure:
        return Support(WRONG_FIGURE, nearest, _has_rival(statement.text, nearest))
    if _misstates(statement.text, question, shown.facts):
        return Support(WRONG_FIGURE, nearest, contradicted=True)
    relation = entailment.load(deadline).weigh(shown.premise, shown.hypothesis, deadline)
    odds = math.log((relation.entailment + 0.001) / (1.001 - relation.entailment))
    odds -= _bar(statement.text, before, evidence, question)
    is_about_it = evidence.share(claim, nearest.stems) > 0.5
    return Support(1 / (1 + math.exp(-odds)), nearest, is_about_it and relation.contradiction > 0.6)


def _bar(claim: str, before: str, evidence: Evidence, question: Question) -> float:
    new = stems(claim) - evidence.stems
    if not (before or new) and stems(claim) and question.is_open and is_fragment(claim):
        return BAR + (BARE_FIGURE if figures(claim) else BARE_NAME)
    return BAR + NEW_WORD * len(new) + NEW_NAME * len(new & names(claim) - stems(f"{question.text} {question.earlier}"))


def _misstates(claim: str, question: Question, facts: list[Fact]) -> bool:
    """Whether a figure that is in the evidence is put to a use that it does not have there."""
    is_plain_yes = bool(opening(claim)[0]) and not NEGATIVE.search(claim)
    return (
        any(at_other_rate(figure, facts) or in_other_days(figure, facts) for figure in figures(claim))
        or in_other_branch(claim, question.text, facts[0])
        or (is_plain_yes and breaks_limit(claim, figures(question.text)))
    )


def _has_rival(claim: str, fact: Fact) -> bool:
    """Whether the fact is about the same thing, and gives another amount of the same unit."""
    units = {figure.unit for figure in figures(claim) if not figure.among(figures(fact.text))}
    return bool(stems(claim) & fact.stems and units & {figure.unit for figure in figures(fact.text)})
