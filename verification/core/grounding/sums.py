"""Finds the arithmetic behind a figure that the evidence does not state, which the model cannot do."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import combinations, product

from verification.core.grounding.figures import CURRENCIES, SECONDS, UNITS, Figure, figures

MAX_OPERANDS = 12  # each of those said and those stated
HALF_A_CENT = Decimal("0.005")
HALF_A_DAY = 720  # minutes
TOTAL = re.compile(r"\b(?:total|(?:al)?together|in all|all in|combined|(?:comes?|adds? up) to|makes|plus)\b", re.I)
COMBINED = re.compile(r"\b(?:with|both|including|extra|save|more|less|cheaper|difference)\b", re.IGNORECASE)
MONEY = r"[$€£]\d+(?:,\d{3})*(?:\.\d+)?"
RESULT = re.compile(rf"\b(?:total(?: is| of|:)?|makes|comes? to) ({MONEY})|({MONEY}) (?:in total|altogether)", re.I)
MAX_COUNT = 9  # a greater number without a unit may be money


@dataclass(frozen=True)
class Term:
    value: Decimal
    words: str


def working(figure: Figure, said: Sequence[Figure], stated: Sequence[Figure], wording: str) -> str:
    """The simplest sum that gives `figure`, in words, or nothing.

    Some pair of the amounts `stated` in the evidence gives almost any number by chance, so one operand must have been
    `said` in the conversation, unless the `wording` combines things. Only a total may take two steps.
    """
    said = list(dict.fromkeys(said))[:MAX_OPERANDS]
    every = list(dict.fromkeys([*said, *list(dict.fromkeys(stated))[:MAX_OPERANDS]]))
    if found := _on_the_clock(figure, said, every):
        return f"{found} is {figure}."
    if isinstance(figure.value, str) or figure.unit in ("am", "pm"):
        return ""
    terms = _terms(figure.unit, said, every, wording)
    return next((f"{term.words} is {figure}." for term in terms if abs(term.value - figure.value) <= HALF_A_CENT), "")


def itemised_total(claim: str) -> Figure | None:
    """A total whose parts the claim names too, so that they must add up to it."""
    if (found := RESULT.search(claim)) and len(set(re.findall(MONEY, claim))) > 2:
        return figures(found[1] or found[2])[0]
    return None


def _terms(unit: str, said: list[Figure], every: list[Figure], wording: str) -> Iterator[Term]:
    is_total = unit in CURRENCIES and TOTAL.search(wording)
    own = [term for each in said for term in _in(unit, each, or_plain=unit in CURRENCIES)]
    amounts = list(dict.fromkeys([*own, *(term for each in every for term in _in(unit, each))]))
    counts = [term for each in said if each.unit not in (*CURRENCIES, "%", "am", "pm") for term in _in(each.unit, each)]
    shares = [term for each in every for term in _in("%", each)]
    multiples = [_times(amount, count) for count, amount in product(counts, amounts) if count.words != amount.words]
    parts = [Term(a.value * share.value / 100, f"{share.words} of {a.words}") for a, share in product(amounts, shares)]
    if not unit or unit in CURRENCIES:
        yield from multiples
    for first, second in combinations(amounts, 2):
        if first in own or is_total or (unit in CURRENCIES and COMBINED.search(wording)):
            yield _plus(first, second)
            yield _minus(*sorted((first, second), key=lambda term: -term.value))
    for part, (amount, _) in zip(parts, product(amounts, shares), strict=True):
        yield from (part, _minus(amount, part), _plus(amount, part))
    if unit in CURRENCIES:
        yield from (Term(a.value / n.value, f"{a.words} divided by {n.words}") for a, n in product(amounts, counts))
        rates = [term for each in every for term in _in("", each) if term.value < 1]
        yield from (_times(amount, rate) for amount, rate in product(own, rates))
        yield from _for_the_excess(unit, said, every)
    if is_total:
        yield from (_plus(multiple, amount) for multiple, amount in product(multiples, amounts))
        yield from (_plus(_plus(a, b), c) for a, b, c in combinations(amounts, 3))
    if len(own) > 2:
        yield Term(sum((term.value for term in own), Decimal(0)), " plus ".join(term.words for term in own))


def _for_the_excess(unit: str, said: list[Figure], every: list[Figure]) -> Iterator[Term]:
    """A price for each kilo or day beyond an allowance."""
    for price, amount, allowance in product(every, said, every):
        is_priced = price.unit == unit and allowance.unit in (UNITS.get(rate) for rate in price.rates)
        if is_priced and allowance not in said:
            for own, free in product(_in(allowance.unit, amount, or_plain=True), _in(allowance.unit, allowance)):
                yield from (_times(_minus(own, free), each) for each in _in(unit, price))


def _on_the_clock(figure: Figure, said: list[Figure], every: list[Figure]) -> str:
    """A time of day before or after another, or how long it is between two."""
    times = [(each, each.clock) for each in every if each.clock is not None]
    spans = [term for each in every for term in _in("minute", each) if term.value < HALF_A_DAY]
    if figure.clock is not None:
        for (time, minute), span, (sign, word) in product(times, spans, ((1, "after"), (-1, "before"))):
            if (minute + sign * span.value) % HALF_A_DAY == figure.clock:
                return f"{span.words} {word} {time}"
    elif figure.unit in SECONDS:
        for (first, start), (second, end) in combinations(times, 2):
            if first in said and figure.in_unit("minute") in ((end - start) % HALF_A_DAY, (start - end) % HALF_A_DAY):
                return f"The time between {first} and {second}"
    return ""


def _in(unit: str, figure: Figure, or_plain: bool = False) -> list[Term]:
    """The figure as a term in that unit, if it is one. Users often leave out the currency."""
    plain = figure.in_unit("") or Decimal(0)
    value = plain if or_plain and plain > MAX_COUNT else figure.in_unit(unit)
    return [Term(value, str(figure))] if value else []


def _plus(first: Term, second: Term) -> Term:
    return Term(first.value + second.value, f"{first.words} plus {second.words}")


def _minus(first: Term, second: Term) -> Term:
    return Term(first.value - second.value, f"{first.words} minus {second.words}")


def _times(first: Term, second: Term) -> Term:
    return Term(first.value * second.value, f"{first.words} times {second.words}")
