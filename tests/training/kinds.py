"""Trains the grounding verifier's kinds.json, and prints its errors in cross-validation."""

import json
import zlib

import numpy as np

from agents.deadline import Deadline
from agents.local import entailment
from chatapp.config import get_config
from tests.training.answers import DATA, training_answers
from verification.core.grounding.kinds import WEIGHTS, Kind
from verification.core.grounding.questions import opening

SENTENCES = DATA / "training" / "sentence-kinds.txt"
KINDS = {"t": Kind.TALK, "d": Kind.DECLINE, "a": Kind.ACTION, "x": Kind.ACTION, "s": Kind.CLAIM, "u": Kind.CLAIM}
ONE_IN = {"s": 4, "u": 2}  # claims are plentiful
PENALTY = 20
FOLDS = 5


def examples():
    for section in SENTENCES.read_text(encoding="utf-8").split("\n# ")[1:]:
        kind, *lines = section.strip().splitlines()
        yield from ((sentence, Kind(kind)) for line in lines for sentence in line.split(" | "))
    for answer in training_answers():
        for statement, mark in answer.statements():
            text = opening(statement.text)[1]
            if len(text.split()) > 2 and not zlib.crc32(text.encode()) % ONE_IN.get(mark, 1):
                yield text, KINDS[mark]


def fit(states, labels):
    """Softmax regression on standardised inputs, by gradient descent with momentum. Gives weights and bias."""
    mean, spread = states.mean(0), states.std(0) + 1e-3
    inputs = np.hstack([(states - mean) / spread, np.full((len(states), 1), 5)], dtype=np.float32)
    targets = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    weights = step = np.zeros((inputs.shape[1], targets.shape[1]), np.float32)
    for _ in range(400):
        odds = np.exp(inputs @ weights)
        gradient = inputs.T @ (odds / odds.sum(1, keepdims=True) - targets) + PENALTY * weights
        step = 0.95 * step - 0.03 * gradient / len(inputs)
        weights = weights + step
    scaled = (weights[:-1].T / spread).astype(float).round(3)
    return scaled, (5 * weights[-1] - scaled @ mean).round(3)


def main():
    model = entailment.load()
    texts, kinds = zip(*dict(examples()).items(), strict=True)
    labels = np.array([list(Kind).index(kind) for kind in kinds])
    states = np.array([model.describe(text, Deadline(600)) for text in texts])

    folds, guesses = np.arange(len(texts)) % FOLDS, np.zeros_like(labels)
    for fold in range(FOLDS):
        weights, bias = fit(states[folds != fold], labels[folds != fold])
        guesses[folds == fold] = (states[folds == fold] @ weights.T + bias).argmax(1)
    for text, kind, guess in zip(texts, kinds, guesses, strict=True):
        if kind != list(Kind)[guess]:
            print(f"{kind} taken for {list(Kind)[guess]}: {text}")
    print(f"{np.mean(guesses == labels):.1%} of {len(texts)} sentences right in cross-validation")

    weights, bias = fit(states, labels)
    made_with = {"model": get_config().grounding_model, "identity": model.identity}
    stored = made_with | {"bias": bias.tolist(), "weights": weights.tolist()}
    WEIGHTS.write_text(json.dumps(stored, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
