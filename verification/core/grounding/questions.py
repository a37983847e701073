"""What the user's message asks, asserts and tells, which gives a short reply its meaning."""

import re
from dataclasses import dataclass
from functools import cached_property

from verification.core.grounding.figures import Figure, figures
from verification.core.grounding.statements import clauses, statements
from verification.core.grounding.words import VERB

MAX_CHARACTERS = 600  # of a longer message, the end is read
GIST_CHARACTERS = 240

YES = (
    r"yes|please do|yep|yeah|yup|correct|exactly|indeed"
    r"|(?:that|you)(?:'s|'re| is| are) (?:\w+ly )?(?:right|correct|true)"
    rf"|(?:i|we|you|it|they|he|she|there) (?:sure |certainly |really )?{VERB}"
)
NO = (
    r"no|nope|not (?:quite|at all|yet|really)|(?:i'm afraid|unfortunately|sadly) not"
    rf"|(?:i|we|you|it|they|he|she|there) {VERB}(?:n?'t| ?not)"
)
OPENER = re.compile(
    rf"(?:(?:sorry|unfortunately|sadly|well|i'm afraid),? )?"
    rf"(?:(?P<yes>{YES})|(?P<soft>sure|absolutely|of course|certainly|definitely)|(?P<no>{NO}))"
    r"(?:\s*[,.!;—–]+\s*| - |$)",
    re.IGNORECASE,
)
INVERTED = re.compile(rf"\b({VERB})(?:n't)? (i|we|you|it|they|he|she|there|(?:the|my|your|our|an?) \w+|\w+)\b", re.I)
WH = re.compile(r"\b(?:what|which|who|whom|whose|where|when|why|how)\b", re.IGNORECASE)
TAG = re.compile(
    rf"(?:^|, | (?=right))(?:right|correct|yes|ok|okay|true|{VERB}(?:n't)? (?:it|that|i|you|they)(?: \w+)?)\?$", re.I
)
REPORTED = re.compile(r".*\b(?:told (?:me|us)|said|says|promised|heard|read|saw)\b(?: that)? ", re.IGNORECASE)
RULE = re.compile(
    r"\b(?:can|may|get|gets|entitled|allowed|eligible|free|policy|owed?|discount|refund\w*|have \d+|will|would)\b", re.I
)
PRESUMED = re.compile(rf"^(?:as|since|because|given|seeing)\b[^,]*{RULE.pattern}[^,]*, ", re.IGNORECASE)
OWN_CASE = re.compile(r"(?:i|my|we|our|she|he|it)\b", re.IGNORECASE)
OTHER_PERSON = {"i": "you", "me": "you", "my": "your", "am": "are", "i'm": "you're", "i've": "you've", "you": "we"}


def opening(reply: str) -> tuple[bool | None, str]:
    """Whether the reply opens with a yes or a no, and the rest of it. "Sure" is a yes only where it stands alone."""
    agrees = None
    while opener := OPENER.match(reply):
        reply = reply[opener.end() :]
        if agrees is None and not (opener["soft"] and reply):
            agrees = not opener["no"]
    return agrees, reply


def is_own_case(sentence: str) -> bool:
    is_told = not (sentence.endswith("?") or REPORTED.match(sentence) or RULE.search(sentence))
    return is_told and any(map(OWN_CASE.match, clauses(sentence)[:2]))


def is_hearsay(sentence: str) -> bool:
    """Whether it passes on what someone said, or states something and asks for a nod."""
    return bool(REPORTED.match(sentence) or TAG.search(sentence))


@dataclass(frozen=True)
class Question:
    text: str
    earlier: str = ""  # the user's message before this one

    @cached_property
    def sentences(self) -> list[str]:
        return [statement.text for statement in statements(self.text[-MAX_CHARACTERS:])] or [""]

    @cached_property
    def asked(self) -> str:
        return next((part for part in reversed(self.sentences) if part.endswith("?")), self.sentences[-1])

    @cached_property
    def gist(self) -> list[str]:
        """Its sentences, less any rule that they presume. Of a long message: the question, figures and the end."""
        kept: list[str] = []
        last_first = self.sentences[::-1]
        for part in sorted(last_first, key=lambda part: (part != self.asked, not figures(part))):
            if not kept or len(" ".join([*kept, part])) <= GIST_CHARACTERS:
                kept.append(part)
        return [PRESUMED.sub("", part) for part in dict.fromkeys(self.sentences) if part in kept]

    @property
    def is_open(self) -> bool:
        """Whether it asks what, when or how, so that a few words can answer it."""
        return self.asked.endswith("?") and bool(WH.search(self.asked))

    @cached_property
    def figures(self) -> tuple[Figure, ...]:
        return figures(self.text) + figures(self.earlier)

    @cached_property
    def assertion(self) -> str:
        """A rule that the user states, and wants confirmed."""
        if reported := next((part for part in self.sentences if REPORTED.match(part) and RULE.search(part)), ""):
            return _turned(TAG.sub("", REPORTED.sub("", reported)))
        if not TAG.search(self.asked):
            return ""
        rest = TAG.sub("", self.asked)
        return _turned(rest if len(rest.split()) > 3 else self.sentences[max(0, self.sentences.index(self.asked) - 1)])

    @cached_property
    def proposition(self) -> str:
        """What a plain "yes" would say, or nothing where the question is not of that kind."""
        if self.assertion:
            return self.assertion
        if found := INVERTED.match(self.asked) or INVERTED.match(self.asked.rpartition(", ")[2]):
            verb = "" if found[1].lower() in ("do", "does") else f" {found[1].lower()}"
            return _turned(f"{found[2]}{verb}{found.string[found.end() :]}")
        is_closed = self.asked.endswith("?") or RULE.search(self.asked)
        return _turned(self.asked) if is_closed and not WH.search(self.asked) else ""

    @cached_property
    def situation(self) -> list[str]:
        """What users say about their own case, to which a rule may be applied. Rules that they assert are left out."""
        return [_turned(part) for part in self.sentences if is_own_case(part)]

    def answered(self, reply: str) -> str:
        """The exchange as one statement, in which "it" and "Five days" have their meaning."""
        asked = [] if self.assertion or not self.asked.endswith("?") else [f"{_turned(self.asked)[:-1]}?"]
        return " ".join([*self.situation[-2:], *asked, reply])


def _turned(sentence: str) -> str:
    """The user's words as the agent would say them."""
    swapped = re.sub(r"[\w']+", lambda word: OTHER_PERSON.get(word[0].lower(), word[0]), sentence.rstrip("?.! "))
    return f"{swapped[:1].upper()}{swapped[1:]}."
