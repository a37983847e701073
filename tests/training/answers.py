"""Reads the answers that tests/data/README.md describes. Run it to print the tuning rows for `verichat eval`."""

import json
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

from agents.evidence import Source, ToolResult
from verification.core.case import Case
from verification.core.grounding.units import units_of

DATA = Path(__file__).parents[1] / "data"
TUNING = DATA / "support-tuning.txt"
MARK = re.compile(r"\[([suaxtd])\] ?")
CALL = re.compile(r"([a-z]+_[a-z_]+)\S* (returned|failed):? (.+)", re.DOTALL)
ONLY_READS = re.compile("get|look|check|find|search|list|track|quote")


@dataclass(frozen=True)
class Answer:
    id: str
    question: str
    sources: list[str]
    marked: str
    grade: str

    @property
    def text(self):
        return MARK.sub("", self.marked)

    def row(self):
        row = {"id": self.id, "question": self.question, "sources": self.sources, "answer": self.text}
        return row | {"label": "fail" if self.grade == "F" else "pass", "grade": self.grade}

    def case(self):
        """Most tool results take the form that they have in a turn. The rest stay text, as in `verichat eval`."""
        calls = {text: CALL.match(text) for text in self.sources if CALL.match(text) and zlib.crc32(text.encode()) % 3}
        tools = tuple(
            ToolResult(
                name, "{}", result, how == "returned" and '"error"' not in result, acts=not ONLY_READS.match(name)
            )
            for name, how, result in (call.groups() for call in calls.values())
        )
        sources = tuple(Source(text) for text in self.sources if text not in calls)
        return Case(self.question, self.text, sources=sources, tool_results=tools)

    def statements(self):
        """Each statement as the verifier cuts it, with the gravest mark that it has."""
        start, *rest = MARK.split(self.marked)
        marks = "t" * len(start) + "".join(mark * len(text) for mark, text in zip(rest[::2], rest[1::2], strict=True))
        for unit in units_of(self.text):
            yield unit, min(marks[unit.start : unit.end], key="xuasdt".index)


def answers_in(file):
    topic, question, documents, sources = "", "", [], []
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
        mark, _, text = line.replace("\\n", "\n").partition(" ")
        match mark:
            case "=":
                topic, documents = text, []
            case "S":
                documents = [*documents, text]
            case "Q":
                question, sources = text, documents
            case "T":
                sources = [*sources, text]
            case "N":
                sources = []
            case "L":
                sources = [documents[int(text) - 1]]
            case "A" | "C" | "F":
                yield Answer(f"{topic}-{number}", question, sources, text, mark)


def training_answers():
    return [answer for file in sorted(DATA.glob("training/*-answers.txt")) for answer in answers_in(file)]


def as_json_lines():
    return "\n".join(json.dumps(answer.row()) for answer in answers_in(TUNING))


if __name__ == "__main__":
    print(as_json_lines())
