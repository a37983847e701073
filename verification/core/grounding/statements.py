"""Cuts Markdown into statements that keep their place in it.

Each cut depends only on the text before it and the first character after it, so a growing draft is cut like the whole.
"""

import html
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

MAX_CHARACTERS = 400  # a longer sentence is read in parts

Form = Literal["sentence", "heading", "item", "columns", "row", "code"]

FENCE = re.compile(r"\s*(```|~~~)[\w+-]*\s*$")
BOLD = re.compile(r"\*\*[^*.!?]+\*\*:?")
CITATION = re.compile(
    r" ?(?:\[\^?\d{1,2}(?:, ?\d{1,2})*\]|[(\[]?\b[Ss]ource: [\w-]+\.(?:md|pdf|docx|txt|html)\b[)\]]?)"
)
MARKER = re.compile(r"[\s>]*(?:(?P<heading>#{1,6})\s+|(?P<item>[-*+•]|\d{1,3}[.)])\s+)?")
# A long line that stops in mid-sentence was wrapped, and goes on in the next.
LINE = re.compile(r"(?:(?![#|])[^\n]{49,}[a-z,]\r?\n(?=[a-z]))*[^\n]+")
SENTENCE_END = re.compile(r"""(?<![.!?])[.!?]+["'”’)*_]*\s+(?=\S)|(?<=[a-z)"]{2})\.(?=[A-Z][a-z]* )|[。！？]""")
ABBREVIATION = re.compile(r"(?:\b(?:mrs?|ms|dr|prof|st|jr|sr|vs|approx|incl|e\.g|i\.e)|(?<![\w'’.])[a-z])\.\s+$", re.I)
MAYBE_ABBREVIATION = re.compile(r"\b(?:\w\.\w|no|etc|inc|ltd|co|min|max|ext|jan|feb|aug|sept?|oct|nov|dec)\.\s+$", re.I)
CLAUSE_END = re.compile(r"(?<=[,;:])\s+|\s+[-–—]+\s+|—|\s+(?=but\b|and (?:I|we|they|the team|our team)\b)")
SIGN_OFF = r"(?i:\b(?:regards|wishes|best|faithfully|sincerely|truly|warmly|cheers|thanks|thank you)),"
SIGNATURE = re.compile(rf"(?:{SIGN_OFF}|[.!?] [—–])(?: (?:[A-Z][^\W\d]*,?|at|from|of|the|[&|])){{1,10}}$")


@dataclass(frozen=True)
class Statement:
    start: int
    end: int
    text: str  # without Markdown; a table's row carries the names of its columns
    form: Form = "sentence"
    lead: str = ""  # the line that introduces its list
    heading: str = ""


def statements(markdown: str) -> Iterator[Statement]:
    in_code, lead, heading = False, "", ""
    columns: list[str] = []
    for line in LINE.finditer(markdown):
        marker = MARKER.match(line[0])
        assert marker
        start, body = line.start() + marker.end(), line[0][marker.end() :].rstrip()
        if FENCE.match(line[0]):
            in_code = not in_code
        elif not any(map(str.isalnum, body)):
            continue
        elif in_code:
            yield from _parts(start, body, "code", "", heading)
        elif body.startswith("|") and len(body) <= MAX_CHARACTERS:
            cells = [plain(cell) for cell in body.strip("|").split("|")]
            text = _row(columns, cells)
            yield Statement(start, start + len(body), text, "row" if columns else "columns", "", heading)
            columns = columns or cells
        elif marker["heading"]:
            yield from _parts(start, body, "heading", "", "")
            columns, lead, heading = [], "", plain(body)[:MAX_CHARACTERS]
        else:
            columns, lead = [], lead if marker["item"] else ""
            for offset, sentence in _sentences(body):
                form: Form = "heading" if BOLD.fullmatch(body) else "sentence"
                form = "item" if marker["item"] and not offset else form
                yield from _parts(start + offset, sentence, form, lead if form == "item" else "", heading)
            if not marker["item"] and plain(sentence)[-1:] not in ".!?":
                lead = plain(sentence)[-MAX_CHARACTERS:]


def clauses(sentence: str) -> list[str]:
    return [clause for clause in CLAUSE_END.split(sentence) if clause]


def is_signature(text: str, before: str) -> bool:
    """Whether it is the name under a letter, with or without the "Kind regards," that leads to it."""
    found = SIGNATURE.search(f"{before[-MAX_CHARACTERS:]} {text}")
    return found is not None and len(text) <= len(found[0]) + len("With kindest ")


def plain(markdown: str) -> str:
    text = unicodedata.normalize("NFKC", html.unescape(markdown)).replace("’", "'")
    text = re.sub(r"!?\[([^\[\]]*)\]\((?:mailto:|tel:)?([^()]*)\)", r"\1 (\2)", text)
    text = CITATION.sub("", text)
    text = re.sub(r"[*`]+|~~|(?<!\w)_+|_+(?!\w)|</?(?:b|i|p|br|em|strong|li|ul|ol) ?/?>", "", text)
    return " ".join("".join(each for each in text if unicodedata.category(each) not in ("Cf", "So", "Mn")).split())


def _row(columns: list[str], cells: list[str]) -> str:
    if len(columns) != len(cells) or len(cells) < 2:
        return ", ".join(cells)
    values = ", ".join(f"{column} is {cell}" for column, cell in zip(columns[1:], cells[1:], strict=True) if cell)
    return f"{cells[0]} {columns[0]}: {values}."


def _sentences(line: str) -> Iterator[tuple[int, str]]:
    start = 0
    for end in SENTENCE_END.finditer(line):
        before = line[max(start, end.start() - 8) : end.end()]
        goes_on = MAYBE_ABBREVIATION.search(before) and not line[end.end()].isupper()
        if not goes_on and not ABBREVIATION.search(before):
            yield start, line[start : end.end()].rstrip()
            start = end.end()
    yield start, line[start:]


def _parts(start: int, text: str, form: Form, lead: str, heading: str) -> Iterator[Statement]:
    at = 0
    while at < len(text):
        part = text[at : at + MAX_CHARACTERS]
        if at + MAX_CHARACTERS < len(text):
            part = part[: part.rfind(", ", MAX_CHARACTERS // 2) + 1 or part.rfind(" ") + 1 or None]
        if any(map(str.isalnum, part)):
            yield Statement(start + at, start + at + len(part), plain(part), form, lead, heading)
        at += len(part)
