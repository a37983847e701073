import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from agents.deadline import Deadline
from agents.errors import OutOfTime, ServiceError
from agents.local import adapter, entailment
from agents.local.adapter import Role

RECORDED = list(map(json.loads, Path(__file__).with_name("entailment_recorded.jsonl").read_text().splitlines()))


@pytest.fixture(scope="module")
def model():
    return entailment.load()


@pytest.mark.parametrize("case", RECORDED)
def test_the_model_agrees_with_transformers(model, case):
    relation = model.relate(case["premise"], case["hypothesis"], Deadline(600))
    assert relation._asdict() == pytest.approx(case["relation"], abs=0.03)


def test_with_roles_the_users_word_is_not_evidence(model):
    rule, claim = "Returns are accepted within 30 days.", "Gift wrapping is offered on every order."
    told = f'Customer: "{claim}"'
    with_roles = model.weigh(((Role.EVIDENCE, rule), (Role.QUESTION, told)), ((Role.NEW_WORD, claim),), Deadline(600))
    assert with_roles.entailment < 0.5 < model.relate(f"{rule} {told}", claim, Deadline(600)).entailment


def test_another_model_does_not_get_the_adapter(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "deberta-v2"}))
    assert adapter.weights_for(tmp_path) == {}


def test_text_past_the_limit_is_refused_and_not_cut(model):
    with pytest.raises(ServiceError, match="at most 1024 tokens"):
        model.relate("word " * 1100, "A word.", Deadline(600))


def test_many_callers_take_turns(model):
    texts = ["One.", "Two.", "Three."] * 8
    with ThreadPoolExecutor(len(texts)) as threads:
        relations = list(threads.map(lambda text: model.relate("Two.", text, Deadline(600)), texts))
    assert relations == relations[:3] * 8
    assert max(relations) == relations[1]


def test_a_caller_leaves_the_queue_at_its_deadline(model):
    with model.line.front(Deadline(600)), pytest.raises(OutOfTime):
        model.relate("Hello.", "Hello.", Deadline(0.1))
    assert not len(model.line)


def test_another_kind_of_model_is_refused_by_name(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert", "id2label": {"0": "positive"}}))
    with pytest.raises(ServiceError, match="must be a DeBERTa-v3 model"):
        entailment.check(tmp_path)
