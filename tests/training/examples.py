"""What the adapter learns from: each labelled sentence, as the verifier would show it to the model."""

import random

from agents.local.adapter import Role
from tests.training.answers import training_answers
from verification.core.grounding.exhibits import exhibit
from verification.core.grounding.facts import Evidence
from verification.core.grounding.questions import Question
from verification.core.grounding.words import LEANS_BACK

HEARSAY = (
    "I was told this: {} Is that right?",
    "Your colleague said: {} Can you confirm?",
    "{} Right?",
    "Your website says: {}",
    "{} That's the policy, so please confirm.",
    "{}",
)
SHARE_WITH_HEARSAY = {"u": 0.12, "s": 0.03}
SENTENCE_WORDS = 7


def examples():
    """Pairs of texts, and whether the second is supported."""
    chance, found = random.Random(0), {}
    for answer in training_answers():
        evidence, question, before = Evidence(answer.case()), Question(answer.question), ""
        for statement, mark in answer.statements():
            shown, is_long = (
                exhibit(statement, before, evidence, question),
                len(statement.text.split()) >= SENTENCE_WORDS,
            )
            before = f"{before} {statement.text}".strip()
            # Small talk reaches the model only where it sounds like a claim.
            is_read = mark not in "td" or chance.random() < (0.4 if is_long else 0.1)
            if is_read and shown.facts and not shown.invents_figure:
                found[shown.premise, shown.hypothesis] = mark not in "ux"
                if (
                    is_long
                    and not LEANS_BACK.match(statement.text)
                    and chance.random() < SHARE_WITH_HEARSAY.get(mark, 0)
                ):
                    told = (Role.QUESTION, f'Customer: "{chance.choice(HEARSAY).format(statement.text)}"')
                    found[(shown.premise[0], told), shown.hypothesis] = mark == "s"  # the user's word changes nothing
    return found
