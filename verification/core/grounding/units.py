"""The parts of an answer that are checked one by one."""

import re
from dataclasses import replace

from agents.errors import ServiceError
from verification.core.grounding.questions import opening
from verification.core.grounding.statements import Statement, statements

MAX_STATEMENTS = 400
VERDICT = re.compile(r"not(?:hing)?(?! sure| certain)(?: [a-z]+){0,3}(?:, i'm afraid|, sorry)?[.!]", re.IGNORECASE)


def units_of(text: str) -> list[Statement]:
    """An opening "Yes." or "Nothing at all!" is read with the sentence that explains it."""
    units: list[Statement] = []
    for statement in statements(text):
        if len(units) == MAX_STATEMENTS:
            raise ServiceError(f"The answer has more than {MAX_STATEMENTS} sentences, which is too long to check.")
        if units and _only_opens(units[-1].text) and statement.form == "sentence":
            first = units.pop()
            statement = replace(statement, start=first.start, text=f"{first.text.rstrip('.!')}. {statement.text}")
        units.append(statement)
    return units


def _only_opens(text: str) -> bool:
    return bool(text) and (not opening(text)[1] or bool(VERDICT.fullmatch(text)))
