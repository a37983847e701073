import json

from tests.training.answers import DATA, TUNING, answers_in, training_answers


def test_an_answer_is_an_f_just_where_a_sentence_is_marked_unsupported():
    for answer in training_answers():
        assert any(mark in "ux" for _, mark in answer.statements()) == (answer.grade == "F"), answer.id


def test_nothing_is_measured_on_a_source_that_was_trained_on():
    trained = {source for answer in training_answers() for source in answer.sources}
    blind = [json.loads(line) for file in DATA.glob("*-blind*.jsonl") for line in file.read_text().splitlines()]
    measured = [*blind, *(answer.row() for answer in answers_in(TUNING))]
    assert blind
    assert not trained & {source for row in measured for source in row["sources"]}
