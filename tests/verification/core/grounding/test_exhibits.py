"""What the model is shown beside a claim."""

import pytest

from agents.evidence import Source
from agents.local.adapter import Role
from verification.core.case import Case
from verification.core.grounding.exhibits import exhibit
from verification.core.grounding.facts import Evidence
from verification.core.grounding.questions import Question
from verification.core.grounding.statements import statements

RETURNS = "You can return unused items within 30 days. Underwear is an exception. Postage costs $4.50 per item."
OTHER_TOPICS = [f"Our shop in {town} has a café, a repair desk and a car park behind it." for town in "ABCDEFGHIJKL"]


def shown(question, answer, *sources):
    *earlier, last = statements(answer)
    evidence = Evidence(Case(question, answer, sources=tuple(map(Source, sources or [RETURNS]))))
    return exhibit(last, " ".join(each.text for each in earlier), evidence, Question(question))


def text(parts, role):
    return " ".join(text for each, text in parts if each is role)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Gift wrapping is free for members. Please confirm.", "Gift wrapping is free for members."),
        ("Your colleague said the limit is 60 days. Help?", "You have 60 days to send it back."),
    ],
)
def test_a_rule_that_the_user_asserts_is_left_out(question, answer):
    assert question.partition(".")[0] not in text(shown(question, answer).premise, Role.QUESTION)


def test_the_users_own_case_is_kept_from_a_long_message():
    question = (
        f"My boots came 12 days ago. {'They looked lovely in the picture, honestly. Such a shame. ' * 8}What now?"
    )
    told = text(shown(question, "Your boots came 12 days ago, so there is time.").premise, Role.QUESTION)
    assert "12 days ago" in told
    assert "What now?" in told


def test_a_bare_reply_follows_its_question():
    found = shown("How much is postage?", "$4.50.")
    assert [part for _, part in found.hypothesis] == ["How much is postage?", "$4.50."]


def test_a_rule_brings_its_exception_and_not_other_topics():
    found = shown("Can I send it back?", "You can return unused items within 30 days.", *OTHER_TOPICS, RETURNS)
    assert "Underwear is an exception." in text(found.premise, Role.EVIDENCE)
    assert text(found.premise, Role.EVIDENCE).count("café") <= 2


def test_an_item_keeps_the_line_that_introduces_its_list():
    items = "".join(f"\n- Anything from the {colour} range of outdoor clothing" for colour in ("red", "blue", "green"))
    found = shown("What can't go back?", f"These are final sale:{items}\n- Underwear")
    assert "These are final sale:" in text(found.premise, Role.EARLIER)


@pytest.mark.parametrize(("total", "is_invented"), [("$13.50", False), ("$13", True)])
def test_a_new_figure_needs_its_working(total, is_invented):
    found = shown("What is the postage for 3 items?", f"It comes to {total}.")
    assert found.invents_figure == is_invented
    assert ("$4.50 times 3 is" in text(found.premise, Role.EVIDENCE)) != is_invented


def test_words_that_the_evidence_lacks_are_marked():
    found = shown("Can I return boots?", "You can return unused boots by courier.")
    assert (text(found.hypothesis, Role.ASKED_WORD), text(found.hypothesis, Role.NEW_WORD)) == ("boots", "courier.")
