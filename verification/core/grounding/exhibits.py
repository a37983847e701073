"""Chooses what the model reads beside a claim: the facts that bear on it, its sums, and the conversation.

The adapter is trained on these very texts, so train it again after changing their form.
"""

import re
from dataclasses import dataclass
from itertools import chain, zip_longest

from agents.local.adapter import Parts, Role
from verification.core.grounding.facts import Evidence, Fact
from verification.core.grounding.figures import Figure, figures, implied_figures, with_plain_dates
from verification.core.grounding.questions import Question, is_hearsay, is_own_case
from verification.core.grounding.statements import Statement
from verification.core.grounding.sums import TOTAL, itemised_total, working
from verification.core.grounding.words import is_fragment, stems

# In characters. The model's time grows with its input, and a longer claim can draw on more facts.
LEAST_ROOM, MOST_ROOM = 400, 900
SHORT_EVIDENCE = 600  # is read whole
EARLIER_CHARACTERS = 140
MAX_FACTS = 6
ECHO = 2 / 3  # of a claim's words
REPEATED_WORDS = 2
SENTENCE_START = re.compile(r"(?<=[.!?]) (?=[A-Z])")


@dataclass(frozen=True)
class Exhibit:
    facts: list[Fact]  # the nearest is first
    premise: Parts
    hypothesis: Parts
    invents_figure: bool  # one that is neither given nor worked out


def exhibit(statement: Statement, before: str, evidence: Evidence, question: Question) -> Exhibit:
    """`before` is what the answer says up to the statement."""
    claim, earlier = with_plain_dates(statement.text), _earlier(statement, before)
    # "Five days" or "No" says nothing until it follows its question.
    is_bare = not before and is_fragment(claim) and all(fact.text != claim for fact in evidence.facts)
    asked = question.asked if is_bare and not is_hearsay(question.asked) else ""
    told = " ".join(part for part in question.gist if part != asked and not _echoes(claim, part, evidence))
    if before and evidence.facts and (facts := _repeated(claim, earlier, evidence, question)):
        earlier = earlier if statement.lead else SENTENCE_START.split(earlier)[-1]
    else:
        facts = _facts(claim, asked, earlier, evidence, question)
    sums = _sums(claim, before, facts, evidence, question)
    premise = (
        (Role.EVIDENCE, " ".join([evidence.premise(facts), *filter(None, sums)])),
        (Role.QUESTION, told and f'Customer: "{with_plain_dates(told)}"'),
        (Role.EARLIER, earlier and f'Agent: "{with_plain_dates(earlier)}"'),
    )
    words = ((_role(word, evidence, question), word) for word in claim.split())
    return Exhibit(facts, premise, ((Role.QUESTION, with_plain_dates(asked)), *words), not all(sums))


def _role(word: str, evidence: Evidence, question: Question) -> Role:
    if new := stems(word) - evidence.stems:
        return Role.ASKED_WORD if new <= stems(question.text) else Role.NEW_WORD
    return Role.CLAIM


def _earlier(statement: Statement, before: str) -> str:
    """The end of what was said before, and for an item the line that introduces its list."""
    lead, last = _end(statement.lead, EARLIER_CHARACTERS), _end(before, EARLIER_CHARACTERS)
    return last if lead in last else f"{lead} {_end(before, EARLIER_CHARACTERS // 2)}"


def _end(text: str, length: int) -> str:
    return text[-length:].partition(" ")[2] if len(text) > length else text


def _echoes(claim: str, told: str, evidence: Evidence) -> bool:
    """Whether the claim repeats a rule that the user asserts, which the model could mistake for evidence."""
    if is_own_case(told) or (told.endswith("?") and not is_hearsay(told)):
        return False
    shared = [figure for figure in figures(claim) if figure.among(figures(told))]
    if is_hearsay(told) and not all(figure.among(evidence.figures) for figure in shared):
        return True
    return len(shared) == len(figures(claim)) and len(stems(claim) & stems(told)) >= max(2, ECHO * len(stems(claim)))


def _repeated(claim: str, earlier: str, evidence: Evidence, question: Question) -> list[Fact]:
    """The one fact that the claim restates, if there is one, and any other that is more about the question.

    Most sentences are of this kind, and reading less beside them lets the check keep pace with the writing.
    """
    context, own = f"{earlier} {question.text}", stems(claim)
    fact = max(evidence.facts, key=lambda fact: evidence.overlap(fact, claim, context))
    has_figures = all(each.among(fact.figures) for each in figures(claim))
    if not (has_figures and len(own) >= REPEATED_WORDS and len(own - fact.stems) <= (len(own) > 3)):
        return []
    other = evidence.search(question.text)[0]
    named = any(each.among(other.figures) and not each.among(fact.figures) for each in figures(question.text))
    return [fact, other] if named or stems(question.text) & other.stems - fact.stems else [fact]


def _facts(claim: str, asked: str, earlier: str, evidence: Evidence, question: Question) -> list[Fact]:
    """The nearest fact, then those that add words or figures, then the next nearest and the first one's neighbours."""
    for_claim, for_question = evidence.search(claim, f"{earlier} {question.text}"), evidence.search(question.text)
    if not for_claim or sum(len(fact.text) for fact in evidence.facts) <= SHORT_EVIDENCE:
        return list(dict.fromkeys([*for_claim, *evidence.facts]))
    nearest = chain.from_iterable(zip_longest(for_claim[:2], for_question[:2]))
    likely = [fact for fact in dict.fromkeys([*nearest, *evidence.around(for_claim[0])]) if fact]
    rest = list(dict.fromkeys([*likely, *for_claim, *for_question]))
    room = min(LEAST_ROOM + 3 * max(len(claim + asked) - 80, 0), MOST_ROOM)
    words, amounts, chosen = stems(f"{asked} {claim}"), figures(claim), list[Fact]()

    def adds(fact: Fact) -> int:
        return len(fact.stems & words) + 2 * sum(amount.among(fact.figures) for amount in amounts) if chosen else 0

    while len(chosen) < MAX_FACTS and rest:
        rest.remove(fact := max(rest, key=adds))
        size = len(fact.text) + len(fact.context) * all(fact.context != other.context for other in chosen)
        is_needed = len(chosen) < 2 or (len(chosen) < 4 and adds(fact) > 1)
        if is_needed or (size <= room and (fact in likely or adds(fact))):
            chosen.append(fact)
            room, words = room - size, words - fact.stems
            amounts = tuple(amount for amount in amounts if not amount.among(fact.figures))
    return chosen


def _sums(claim: str, before: str, facts: list[Fact], evidence: Evidence, question: Question) -> list[str]:
    """How each new figure of the claim is worked out, or an empty text. One may build on another."""
    told, wording = [*question.figures, *figures(before)], f"{claim} {question.text}"
    total = itemised_total(claim)
    if total and any(total.among(fact.figures) and (fact.record or TOTAL.search(fact.text)) for fact in facts):
        total = None  # it is given, so its parts need not all be named
    known = [*evidence.figures, *told]
    new = [each for each in figures(claim) if each == total or (each.exact and not each.among(known))]
    said = [*(each for each in figures(claim) if each not in new), *told, *implied_figures(wording)]
    stated = [each for fact in facts for each in (*fact.figures, *implied_figures(fact.text))]
    sums: dict[Figure, str] = {}
    for each in new * 2:
        operands = [other for other in stated if each != total or other.unit != each.unit]
        sums[each] = sums.get(each) or working(each, [*filter(sums.get, sums), *said], operands, wording)
    return list(sums.values())
