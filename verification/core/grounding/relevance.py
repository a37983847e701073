"""Finds answers that say nothing false, and still do not help."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from agents.deadline import Deadline
from agents.knowledge import conversation
from agents.local import entailment
from verification.core.grounding.facts import Evidence, Fact, closeness
from verification.core.grounding.kinds import Kind, kind_of
from verification.core.grounding.questions import Question, opening
from verification.core.grounding.reading import Finding
from verification.core.grounding.words import HAS_VERB, LEANS_BACK, names, stems, words
from verification.core.skips import is_simple_query

# Closeness in meaning to the question.
PLAINLY_ANSWERS = 0.65
SAME_TOPIC = 0.55
MAY_ANSWER = 0.45
UNRELATED = 0.17
DISTANT = 0.35
BEHIND, FAR_BEHIND = 0.08, 0.24
RECITAL_WORDS = 3
COPIED = 0.6  # of a reply's pairs of words
TERSE_WORDS = 4
NO_TOPIC = stems(
    """summarise summarize summary explain tell say know help mean go else again thanks ok okay sure like want
    text passage document article information detail question long often soon take cost work time possible
    gist give provide short brief concise main point overview"""
)


@dataclass(frozen=True)
class Gap:
    reasoning: str  # users may read it, so it quotes nothing
    feedback: str
    fact: Fact | None = None  # what would have answered the question


def find_gap(findings: Sequence[Finding], question: Question, evidence: Evidence, deadline: Deadline) -> Gap | None:
    kinds = [finding.kind for finding in findings if finding.kind is not Kind.TALK]
    asks_back = any(finding.statement.text.endswith("?") for finding in findings)
    claims = [finding for finding in findings if finding.support]
    if kinds[-1:] == [Kind.STALL] and not asks_back:
        feedback = "You said that you would check, and stopped. Call the tool or give the answer now."
        return Gap("The answer promises to check, and ends there.", feedback)
    if stems(question.text) <= NO_TOPIC or is_simple_query(question.text):
        return None
    fact, fit = best_answer(question, evidence)
    if claims and not (Kind.DECLINE in kinds and all(map(_is_scripted, claims))):
        if Kind.DECLINE in kinds or findings[0].statement.text.endswith("?"):
            return None
        is_on_topic = any(_on_topic(claim, question, fact, fit) for claim in claims)
        if is_on_topic and not _recites(claims, question, evidence, fit, deadline):
            return None
        if kind_of(question.asked, 0.5, deadline) is Kind.FOREIGN:  # closeness means nothing across languages
            return None
        feedback = "That is true, but it is not what was asked. Answer the question, or say that you do not know."
        nearest = fact if fit >= MAY_ANSWER else None
        return Gap("The answer is supported, but it does not answer the question.", feedback, nearest)
    evades = Kind.DECLINE in kinds or not asks_back
    if evades and (fit >= PLAINLY_ANSWERS or (fit >= MAY_ANSWER and _is_answered(question, evidence, deadline))):
        return Gap(
            "The answer gives no information, though the sources cover the question.",
            "Answer the question from the evidence.",
            fact,
        )
    return None


def _is_scripted(claim: Finding) -> bool:
    """Whether it comes from the instructions, as "Tap Contact support below" does."""
    return bool(claim.support and claim.support.fact and claim.support.fact.origin == "instructions")


def _recites(
    claims: Sequence[Finding], question: Question, evidence: Evidence, best_fit: float, deadline: Deadline
) -> bool:
    """Whether the answer only repeats a passage, and leaves out the subject of the question."""
    facts = [claim.support.fact for claim in claims if claim.support and claim.support.fact]
    text = " ".join(opening(claim.statement.text)[1] for claim in claims)
    said, topic = stems(text), stems(question.asked) - NO_TOPIC
    cited = frozenset().union(*(fact.stems for fact in facts))
    is_sentence = len(said - names(text)) >= RECITAL_WORDS or HAS_VERB.search(text)
    source = set(pairwise(words(" ".join(fact.in_full for fact in facts if not fact.record))))
    pairs = list(pairwise(words(text)))
    is_copied = said <= evidence.stems and sum(pair in source for pair in pairs) >= COPIED * len(pairs)
    if not (is_sentence and is_copied and question.asked.endswith("?")) or topic <= cited:
        return False
    fits = (closeness(question.text, fact.in_full) for fact in facts)
    if topic <= evidence.stems:  # the sources may cover it, in another passage
        is_covered = any(topic <= fact.stems for fact in evidence.search(question.text)[:1])
        least = min(1 if is_covered else SAME_TOPIC, best_fit - BEHIND)
        return question.is_open and best_fit >= SAME_TOPIC and all(fit < least for fit in fits)
    fit = max(fits, default=0)
    if not _follows(claims[0].statement.text, question, evidence, deadline):
        return fit < SAME_TOPIC or bool(opening(claims[0].statement.text)[0])
    return fit < DISTANT and not topic & cited


def _follows(reply: str, question: Question, evidence: Evidence, deadline: Deadline) -> bool:
    """Whether the reply still holds when it is read together with the question."""
    facts = [*evidence.search(reply, question.text)[:2], *evidence.search(question.text)[:2]]
    premise = " ".join([evidence.premise(facts), *question.situation])
    relation = entailment.load(deadline).relate(premise, question.answered(reply), deadline)
    return relation.entailment > (0.5 if opening(reply)[0] else 0.05)


def _is_answered(question: Question, evidence: Evidence, deadline: Deadline) -> bool:
    premise = evidence.premise(evidence.search(question.text)[:2])
    hypothesis = f"The text gives the answer to the question: {question.asked}"
    return entailment.load(deadline).relate(premise, hypothesis, deadline).entailment > 0.5


def best_answer(question: Question, evidence: Evidence) -> tuple[Fact | None, float]:
    facts = [fact for fact in evidence.search(question.text)[:3] if fact.origin != "instructions"]
    fits = [(fact, closeness(question.text, fact.in_full)) for fact in facts]
    return max(fits, key=lambda pair: pair[1], default=(None, 0.0))


def _on_topic(finding: Finding, question: Question, best: Fact | None, best_fit: float) -> bool:
    fact = finding.support.fact if finding.support else None
    if fact is None or fact.record or opening(finding.statement.text)[0] is not None:
        return True
    if len(words(finding.statement.text)) <= TERSE_WORDS and not HAS_VERB.search(finding.statement.text):
        return True  # it has no topic of its own, and was checked as the answer to this question
    if not finding.statement.start and LEANS_BACK.match(finding.statement.text):
        return True  # "It" is what was asked about
    if best and best_fit >= MAY_ANSWER and names(best.text) & fact.stems - stems(question.text):
        return True  # a name leads from the question's fact to this one
    said = (finding.statement.text, fact.in_full)
    earlier = question.earlier if conversation.dependence(question.text) >= conversation.STRONGLY else ""
    asked = (question.text, f"{earlier} {question.text}".strip())
    fit = max(closeness(one, other) for one in asked for other in said)
    shared = stems(question.text) & stems(" ".join(said)) - NO_TOPIC
    return fit >= max(best_fit - FAR_BEHIND, UNRELATED / 2 if shared else UNRELATED)
