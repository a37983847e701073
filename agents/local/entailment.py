"""Asks a DeBERTa-v3 model whether one text follows from another."""

import json
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from agents.deadline import Deadline
from agents.errors import ServiceError
from agents.local import adapter
from agents.local.adapter import Parts, Role
from agents.local.deberta_inputs import Inputs
from agents.local.runtime import Loaded, session
from agents.local.store import WEIGHTS, prepare
from agents.local.waiting import Line
from agents.local.weights import Floats
from chatapp.config import get_config

RECIPE = "4"
REMEMBERED_RUNS = 2048
FILES = ("config.json", "tokenizer.json", WEIGHTS)
LABELS = ("entailment", "neutral", "contradiction")
ARCHITECTURE = {"model_type": "deberta-v2", "share_att_key": True, "position_biased_input": False}


class Relation(NamedTuple):
    """Probabilities that add up to one."""

    entailment: float
    neutral: float
    contradiction: float


class Entailer:
    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        self.identity = adapter.identity(folder)
        places = {label.lower(): int(place) for place, label in config["id2label"].items()}
        self._order = [places[label] for label in LABELS]
        self._inputs = Inputs(folder)
        self._session = session(folder / "model.onnx")
        # One run already uses every core. Every turn has a place in the line, so load slows turns and breaks none.
        self.line = Line(2 * get_config().concurrent_turns)
        self._remembered = lru_cache(REMEMBERED_RUNS)(self._run)

    def relate(self, premise: str, hypothesis: str, deadline: Deadline) -> Relation:
        """Reads both texts whole, as the published model does, or raises `ServiceError`."""
        return self.weigh(((Role.NONE, premise),), ((Role.NONE, hypothesis),), deadline)

    def weigh(self, premise: Parts, hypothesis: Parts, deadline: Deadline) -> Relation:
        """The same for texts whose parts have roles, which brings in the adapter."""
        odds = np.exp(self._in_turn(deadline, premise, hypothesis)[0][0][self._order])
        return Relation(*map(float, odds / odds.sum()))

    def describe(self, text: str, deadline: Deadline) -> Floats:
        """The model's inner picture of a text, on which a small classifier can be trained."""
        return self._in_turn(deadline, ((Role.NONE, text),))[1]

    def _in_turn(self, deadline: Deadline, *texts: Parts) -> list[Floats]:
        deadline.check()
        with self.line.front(deadline):
            return self._remembered(*texts)

    def _run(self, *texts: Parts) -> list[Floats]:
        return list(self._session.run(["logits", "state"], self._inputs(*texts)))


def check(source: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    labels = {label.lower() for label in config.get("id2label", {}).values()}
    if labels != set(LABELS) or any(config.get(key) != value for key, value in ARCHITECTURE.items()):
        raise ServiceError(f"The grounding model must be a DeBERTa-v3 model with the labels {', '.join(LABELS)}.")


def build(source: Path, target: Path) -> None:
    from agents.local import deberta  # keeps onnx out of the serving process

    deberta.build(source, target)


def _locate(name: str) -> Path:
    return prepare(name, FILES, build, f"{RECIPE} {adapter.version()}", check=check)


_loaded = Loaded(_locate, Entailer)


def load(deadline: Deadline | None = None, name: str = "") -> Entailer:
    return _loaded(name or get_config().grounding_model, deadline)
