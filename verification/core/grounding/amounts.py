"""Finds a figure of the evidence that is put to another use, which the model often overlooks."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise

from verification.core.grounding.facts import Fact
from verification.core.grounding.figures import Figure, figures
from verification.core.grounding.words import stems, words

LIMIT = re.compile(
    r"\b(?:(?P<most>within|up to|under|less than)|over|above|at least|more than) "
    r"(?!.{0,24}\b(?:before|ahead|advance)\b)(?P<amount>[\w$€£.,]+(?: \w+){0,3})",
    re.IGNORECASE,
)
EITHER = re.compile(r".*\b(?:if|for|to|with|by) (?P<case>.+?)\botherwise\b(?P<rest>.+)", re.IGNORECASE)
OTHER_CASES = re.compile(r"\b(?:otherwise|other|not|unless|if|instead|or)\b|n't\b", re.IGNORECASE)
SAME_RATE = (
    stems("person people head passenger guest user member adult seat employee customer traveller student"),
    stems("day night"),
    stems("item piece unit article product"),
    stems("year annum"),
    stems("month mo"),
    stems("time transaction withdrawal use visit"),
)


def at_other_rate(figure: Figure, facts: Sequence[Fact]) -> bool:
    """Whether the claim says "$5 per order" where the evidence has only "$5 per item"."""
    given = [stems(" ".join(other.rates)) for fact in facts for other in figures(fact.text) if figure.matches(other)]
    if not given or not all(given):
        return False
    allowed = frozenset().union(*given)
    allowed = allowed.union(*(group for group in SAME_RATE if group & allowed))
    return not stems(" ".join(figure.rates[: max(map(len, given))])) <= allowed


def in_other_days(figure: Figure, facts: Sequence[Fact]) -> bool:
    """Whether the claim says "30 business days" where the evidence has plain days."""
    holders = [fact for fact in facts if figure.among(fact.figures)]
    return figure.working and bool(holders) and not any(fact.stems & stems("business working") for fact in holders)


def in_other_branch(claim: str, question: str, fact: Fact) -> bool:
    """Whether the claim gives the amount after "otherwise", to a question about the case that comes before it."""
    if not (rule := EITHER.match(fact.text)) or OTHER_CASES.search(f"{claim} {question}"):
        return False
    own = [figure for figure in figures(claim) if not figure.among(figures(rule["case"]))]
    is_named = _pairs(rule["case"]) & _pairs(question) - _pairs(rule["rest"])
    return bool(is_named) and any(figure.among(figures(rule["rest"])) for figure in own)


def breaks_limit(claim: str, amounts: Sequence[Figure]) -> bool:
    """Whether the claim names a limit ("within 30 days") that the user's only such amount (45 days) does not keep."""
    for found in LIMIT.finditer(claim):
        for limit in figures(found["amount"])[:1]:
            own = [amount for amount in amounts if limit.unit and amount.in_unit(limit.unit) is not None]
            if len(own) == 1 and not limit.rates and isinstance(limit.value, Decimal):
                value = own[0].in_unit(limit.unit) or 0
                if value > limit.value if found["most"] else value < limit.value:
                    return True
    return False


def _pairs(text: str) -> set[frozenset[str]]:
    return {both for pair in pairwise(words(text)) if len(both := stems(" ".join(pair))) == 2}
