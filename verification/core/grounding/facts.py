"""The evidence, cut into single facts that can be searched."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

from agents.evidence import ToolResult
from agents.local import embeddings
from agents.local.weights import Floats
from verification.core.case import Case
from verification.core.grounding.figures import Figure, figures, implied_figures, with_plain_dates
from verification.core.grounding.records import as_records, spaced
from verification.core.grounding.statements import statements
from verification.core.grounding.words import FUNCTION_WORDS, LEANS_BACK, stems, words

SHORTLIST = 10  # only this many facts are embedded for one search
MAX_CONTEXT = 200
ANSWER_SENTENCES = 3
MAX_QUOTE = 600
SHARE_OF_ENGLISH = 0.15  # of an English text's words, at least this many are words such as "the" and "of"
TELL_THEM = re.compile(r"\b(?:tell|ask|advise|invite|direct) (?:the |a )?(?:customer|user|guest|them)s? to\b", re.I)
WAS_DONE = re.compile(
    r"(?!.*\b(?:if|when|once|after|unless|until|that)\b).*\b(?:was|were|(?:has|have) been|success)", re.I
)
LOGGED_CALL = re.compile(r"\btool\b.{0,40}[:(]|\b[a-z]+_[a-z_]+\s?(?:[(:]|->|→|returned)", re.IGNORECASE)

Origin = Literal["source", "instructions", "tool"]


@dataclass(frozen=True)
class Fact:
    text: str  # as the model reads it
    quote: str  # as it was written
    context: str  # its heading, and the line that introduces it
    origin: Origin
    source: int | None
    record: bool  # data from a system, which can show that something was done
    place: int

    @property
    def in_full(self) -> str:
        return f"{self.context} {self.text}".strip()

    @cached_property
    def stems(self) -> frozenset[str]:
        return stems(self.in_full)

    @cached_property
    def figures(self) -> tuple[Figure, ...]:
        return figures(self.text)


class Evidence:
    def __init__(self, case: Case) -> None:
        self.facts: list[Fact] = []
        self._add(case.instructions, "", "instructions")
        for index, source in enumerate(case.sources):
            self._add(source.text, source.heading, "source", index, record=bool(LOGGED_CALL.search(source.text[:200])))
        for tool in case.tool_results:
            result = tool.result if words(tool.result) else f"The result is {tool.result.strip() or 'empty'}."
            self._add(result, _call(tool), "tool", record=tool.ok)
        self._found: dict[tuple[str, str], list[Fact]] = {}
        self._counts = Counter(stem for fact in self.facts for stem in fact.stems)
        self.stems = frozenset(self._counts)
        self.figures = {figure for fact in self.facts for figure in figures(fact.in_full)}
        self.figures |= {figure for fact in self.facts for figure in implied_figures(fact.text)}

    @cached_property
    def in_english(self) -> bool:
        every = [word for fact in self.facts for word in words(fact.text)]
        return sum(word in FUNCTION_WORDS for word in every) >= SHARE_OF_ENGLISH * len(every)

    def may_show(self, deed: str) -> bool:
        """Whether anything reports that something was done. A rule that allows it is no such report."""
        reports = (fact for fact in self.facts if fact.origin == "source" and WAS_DONE.match(fact.text))
        return any(fact.record for fact in self.facts) or any(stems(deed) & fact.stems for fact in reports)

    def contains(self, text: str) -> bool:
        return any(text.rstrip(".!").casefold() in fact.text.casefold() for fact in self.facts)

    def share(self, wanted: frozenset[str], found: frozenset[str]) -> float:
        """How much of `wanted` is in `found`. Rare words weigh more."""
        return self._weight(wanted & found) / (self._weight(wanted) or 1)

    def overlap(self, fact: Fact, text: str, context: str) -> float:
        """How near the fact is to `text` in words and figures alone, which takes no model."""
        amounts = figures(text)
        exact = sum(figure.among(fact.figures) for figure in amounts) / (len(amounts) or 1)
        return self.share(stems(text), fact.stems) + 0.4 * (self.share(stems(context), fact.stems) + exact)

    def search(self, text: str, context: str = "") -> list[Fact]:
        """The facts that are nearest to `text` in words and meaning, best first. `context` counts for less."""
        if (text, context) not in self._found:
            shortlist = sorted(self.facts, key=lambda fact: self.overlap(fact, text, context), reverse=True)[:SHORTLIST]
            shortlist.sort(key=lambda fact: -self.overlap(fact, text, context) - closeness(text, fact.text))
            self._found[text, context] = shortlist
        return self._found[text, context]

    def around(self, fact: Fact) -> list[Fact]:
        """Its neighbours in its passage, where an exception often stands. The nearest is first."""
        places = (fact.place + step for step in (1, -1, 2, -2, 3))
        near = (self.facts[place] for place in places if 0 <= place < len(self.facts))
        return [other for other in near if (other.origin, other.source) == (fact.origin, fact.source)]

    def premise(self, facts: list[Fact]) -> str:
        """The facts in their own order, each after its heading and any sentence that it leans on."""
        places = {place for fact in facts for place in (fact.place, self._subject_of(fact.place))}
        parts = (part for place in sorted(places) for part in (self.facts[place].context, self.facts[place].text))
        return " ".join(part if part[-1] in '.!?:"' else f"{part}." for part in dict.fromkeys(parts) if part)

    def _subject_of(self, place: int) -> int:
        """The place of the sentence that names what an opening "it" or "she" stands for."""
        while place and LEANS_BACK.match(self.facts[place].text):
            place -= 1
        return place

    def _weight(self, some: frozenset[str]) -> float:
        return sum(math.log(1 + len(self.facts) / self._counts.get(stem, 1)) for stem in sorted(some))

    def _add(self, text: str, heading: str, origin: Origin, source: int | None = None, record: bool = False) -> None:
        if data := as_records(text):
            label, records = data
            record = record or origin == "source"
            parts = [(part, text[:MAX_QUOTE], heading or label) for part in records]
        else:
            parts = list(_sentences(text, heading))
        for read, quote, context in parts:
            read = TELL_THEM.sub("you can", with_plain_dates(read))
            self.facts.append(Fact(read, quote, context[:MAX_CONTEXT], origin, source, record, len(self.facts)))


def closeness(one: str, other: str) -> float:
    """How near two texts are in meaning, up to 1."""
    return float(_vector(one) @ _vector(other))


@lru_cache(4096)
def _vector(text: str) -> Floats:
    return embeddings.embed([text]).reshape(-1)


def _sentences(text: str, heading: str) -> Iterator[tuple[str, str, str]]:
    """Each sentence, its quote and its context. A question, as in an FAQ, is no fact but the context of its answer."""
    asked, left = "", 0
    for part in statements(text):
        if part.text.endswith("?"):
            asked, left = part.text, ANSWER_SENTENCES
            continue
        left = 0 if part.form == "heading" else left
        context = dict.fromkeys((part.heading or heading, asked if left > 0 else "", part.lead))
        left -= 1
        yield part.text, text[part.start : part.end], " ".join(filter(None, context))


def _call(tool: ToolResult) -> str:
    outcome = "This failed, and nothing was done" if not tool.ok else "I have done this" if tool.acts else "I looked up"
    _, arguments = as_records(tool.arguments) or ("", [])
    return " ".join([f"{outcome}: {spaced(tool.name)}.", *arguments])
